#pragma once

#include <optional>
#include <set>
#include <string>
#include <tuned/error.hpp>
#include <unordered_map>
#include <vector>

#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/ledger.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

struct ScopeRecord {
  std::string id;
  std::string parent;  ///< Empty for a job, and for the scope of a detached actor.
  std::string user;
  std::string job;    ///< The id of its outermost scope.
  std::string names;  ///< Its experiment, or else its job: what holds the names given here.
  std::string group;
  PeerId program{};  ///< Where its workers' output goes.
  PeerId opener{};   ///< With whom it ends. Nobody for the scope of a detached actor.
  bool detached = false;
  proto::About about;
  std::vector<std::string> logs;  ///< As in OpenScope.
  std::uint64_t opened_tick = 0;  ///< As ObjectPlaces counts them.

  std::set<std::string> children;
  std::set<Workload> workloads;
  std::set<std::string> workers;
  std::set<PoolId> nodes;  ///< Those that may hold its files or objects.
};

/// The tree of scopes, and what each owns.
class Scopes {
 public:
  explicit Scopes(Outbox& outbox) : outbox_(outbox) {}

  ScopeRecord& open_root(const std::string& id, const std::string& user, PeerId program,
                         bool detached);
  ScopeRecord& open(const std::string& id, ScopeRecord& parent, bool holds_names,
                    const std::string& group);
  /// Takes out the scope and all inside it, innermost first. Nothing where it has ended.
  [[nodiscard]] std::vector<ScopeRecord> close(const std::string& id);
  /// Until its opener closes it too, what is asked of this closed scope is refused with `error`.
  void mark_stopped(const ScopeRecord& scope, const Error& error);
  /// Where `parent` is marked so, marks the new id `child` too.
  [[nodiscard]] bool pass_on_stop(const std::string& parent, const std::string& child,
                                  const std::string& user);

  [[nodiscard]] ScopeRecord* find(const std::string& id);
  [[nodiscard]] const std::unordered_map<std::string, ScopeRecord>& all() const { return scopes_; }
  /// Throws `not_found`, alike where it has ended and where it is another user's, or else why it
  /// was stopped.
  [[nodiscard]] ScopeRecord& of_user(const std::string& id, const std::string& user);
  void disown(const std::string& id, const Workload& workload);

 private:
  struct Stopped {
    std::string user;
    Error error;
  };

  ScopeRecord& add(ScopeRecord record);

  Outbox& outbox_;
  std::unordered_map<std::string, ScopeRecord> scopes_;
  std::unordered_map<std::string, Stopped> stopped_;
};

/// Throws unless `id` is 32 hexadecimal digits, and not `in_use`. Ids name folders on nodes.
void check_new_id(const std::string& id, bool in_use);

/// Programs choose ids, and people name things by id alone, so no two kinds of thing share one.
void check_unused(const std::string& id, const auto&... tables) {
  check_new_id(id, (tables.all().contains(id) || ...));
}

}  // namespace tuned::runtime
