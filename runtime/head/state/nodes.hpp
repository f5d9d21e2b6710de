#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/env.hpp>
#include <unordered_map>
#include <vector>

#include "runtime/env/worker_environment.hpp"
#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/ledger.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/journal.pb.h"

namespace tuned::runtime {

struct NodeRecord {
  std::string id;
  std::string name;
  std::string address;
  PeerId peer{};
  PoolId pool{};
  bool alive = true;
  bool is_home = false;          ///< The head's own, where programs put their code and objects.
  bool is_away = false;          ///< Disconnected, but not yet declared lost.
  bool is_from_journal = false;  ///< It has been away since the head started.
  bool is_draining = false;      ///< Like one that is away, it gets no new work.
  bool had_work = false;         ///< It had leases while it drained.
  bool holds_objects = true;     ///< As of its last ping.
  std::string fault{};           ///< Why it cannot start work. With one, it gets no new work.
  std::string identity;
  Amounts total;
  Variables labels;
  NodeEnvironment environment;
  proto::Endpoint store;
  proto::Platform platform;
  Variables withheld{};      ///< As in proto::Join.
  std::string admin_only{};  ///< Likewise.

  /// The node's environment as the workers of `user` get it.
  [[nodiscard]] NodeEnvironment environment_of(std::string_view user) const;
};

/// The nodes that have joined, in that order. A lost one stays until another takes its name.
class Nodes {
 public:
  Nodes(Ledger& ledger, Outbox& outbox) : ledger_(ledger), outbox_(outbox) {}

  /// Throws where the name is in use or the amounts make no sense.
  NodeRecord& join(std::string id, PeerId peer, const proto::Join& join);
  const NodeRecord& recover(const proto::SavedNode& saved, PeerId peer);
  /// Marks a node as reconnected, and restores its variables, which the journal omits.
  void on_back(PoolId node, const proto::Join& join);
  /// The live node that `join` replaces: its own earlier run, or a disconnected namesake. Or null.
  [[nodiscard]] const NodeRecord* replaced_by(const proto::Join& join) const;
  void lose(PoolId node);

  [[nodiscard]] const NodeRecord& at(PoolId node) const { return nodes_.at(node); }
  [[nodiscard]] NodeRecord& at(PoolId node) { return nodes_.at(node); }
  [[nodiscard]] const NodeRecord* find(const std::string& id) const;
  /// The head's own, or else the first that is alive. Null where none is.
  [[nodiscard]] const NodeRecord* home() const;
  /// Whether any node recovered from the journal has yet to reconnect.
  [[nodiscard]] bool is_recovering() const;
  [[nodiscard]] const std::map<PoolId, NodeRecord>& all() const { return nodes_; }
  /// The resources of all live nodes.
  [[nodiscard]] const Amounts& total() const { return total_; }
  [[nodiscard]] bool allows(const proto::Placement& placement, PoolId node) const;
  /// As allows(), for work in a bundle on `node`. It ignores the node's fault: the work has nowhere
  /// else to go, and is better off failing with that fault than waiting.
  [[nodiscard]] bool allows_in_bundle(const proto::Placement& placement, PoolId node) const;
  [[nodiscard]] std::vector<PoolId> allowed_by(const proto::Placement& placement,
                                               std::size_t most = SIZE_MAX) const;
  /// Why no live node could hold this even when idle; nothing where one could.
  [[nodiscard]] std::optional<std::string> why_never(const Amounts& amounts,
                                                     const proto::Placement& placement) const;
  /// Names the live nodes that `placement` would allow but for their platforms, faults or users,
  /// and says what is wrong with them. Empty where there are none.
  [[nodiscard]] std::string describe_unfit(const proto::Placement& placement) const;
  /// Whether `placement` names a lost node by its id, which no other node will have.
  [[nodiscard]] bool is_lost(const proto::Placement& placement) const;
  /// Lists the nodes, the head's own first, with only the variables that `user` may read.
  void list(const proto::ListNodes& question, std::string_view user, proto::Reply& reply) const;

 private:
  NodeRecord& add(std::string id, const std::string& name, PeerId peer, const proto::Join& join);
  /// Those that have `word` as their id, name, address or identity.
  [[nodiscard]] const std::set<PoolId>& called(const std::string& word) const;
  /// Calls `visit` for each node that `placement` allows, until it returns false.
  template <class Visit>
  void visit_allowed(const proto::Placement& placement, const Visit& visit) const;

  Ledger& ledger_;
  Outbox& outbox_;
  std::unordered_map<std::string, std::set<PoolId>> by_word_;
  std::map<PoolId, NodeRecord> nodes_;
  Amounts total_;
};

/// Such as "a, b, c and 12 more".
[[nodiscard]] std::string list_names(const std::vector<std::string>& names);
/// Whether an idle pool of `total` has room for `amounts`.
[[nodiscard]] bool could_hold(const Amounts& total, const Amounts& amounts);

}  // namespace tuned::runtime
