#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/placement.hpp>
#include <unordered_map>
#include <vector>

#include "runtime/head/state/arrangement.hpp"
#include "runtime/head/state/look_up.hpp"
#include "runtime/head/state/nodes.hpp"
#include "runtime/head/state/scopes.hpp"

namespace tuned::runtime {

struct GroupRecord {
  struct Bundle {
    Amounts amounts;
    std::optional<PoolId> pool;  ///< Set while it is reserved.
    PoolId node{};
    GrantId grant{};
  };

  std::string id;
  std::string name;
  std::string scope;
  std::string user;
  std::vector<Bundle> bundles;
  Strategy strategy = Strategy::pack;
  proto::Placement first;
  proto::Placement others;  ///< Any node that can run the same code.
  bool is_of_trial = false;
  Claimant claimant;
  PeerId program{};
  PeerId creator{};
  std::uint64_t serial = 0;    ///< Lower for an older one.
  std::set<Workload> members;  ///< What waits for its bundles or runs in them.
  std::size_t waiters = 0;     ///< The AwaitGroup requests that are not yet answered.

  [[nodiscard]] const proto::Placement& placement_of(std::size_t bundle) const {
    return bundle == 0 ? first : others;
  }
  /// The node of each bundle that it has.
  [[nodiscard]] std::vector<PoolId> held_nodes() const;
  [[nodiscard]] std::vector<GrantId> grants() const;
};

/// The bundles of all placement groups. Each group's GroupLife decides when to request them.
class Groups {
 public:
  Groups(Ledger& ledger, const Nodes& nodes, Outbox& outbox)
      : ledger_(ledger), nodes_(nodes), outbox_(outbox) {}

  /// Builds a group's record from `reserve`, without adding it. Throws if that is malformed.
  [[nodiscard]] GroupRecord describe(const proto::Reserve& reserve, const ScopeRecord& scope,
                                     Claimant claimant) const;
  [[nodiscard]] std::optional<std::string> why_never(const GroupRecord& group) const;
  /// Lets `group` use the nodes that it avoids, if it could not be placed otherwise.
  void relax(GroupRecord& group) const;
  void relax_all();
  const GroupRecord& add(GroupRecord group);
  [[nodiscard]] std::vector<BundleRequest> missing(const GroupRecord& group) const;
  /// `allocations` are for the missing bundles, in their order.
  void fill(const std::string& id, const std::vector<Allocation>& allocations);
  /// Removes the group. Each bundle returns to its node once its workers have exited.
  void remove(const std::string& id);
  /// Gives the ids of the groups that had bundles on `node`.
  std::vector<std::string> lose_node(PoolId node);
  void give_up(const std::string& id, std::size_t bundle);

  void on_second();
  /// The groups that have lacked some of their bundles for `seconds`, the oldest first.
  [[nodiscard]] std::vector<const GroupRecord*> broken_for(int seconds) const;
  void restart_waits();

  [[nodiscard]] GroupRecord* find(const std::string& id) { return look_up(groups_, id); }
  /// Throws `not_found`.
  [[nodiscard]] GroupRecord& of_user(const std::string& id, const std::string& user);
  [[nodiscard]] const std::unordered_map<std::string, GroupRecord>& all() const { return groups_; }
  void list(const Viewer& viewer, proto::Reply& reply) const;

 private:
  [[nodiscard]] bool fits_when_idle(const GroupRecord& group, std::size_t most_nodes) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  Outbox& outbox_;
  std::map<std::string, int> broken_for_s_;
  std::uint64_t last_serial_ = 0;
  std::unordered_map<std::string, GroupRecord> groups_;
};

}  // namespace tuned::runtime
