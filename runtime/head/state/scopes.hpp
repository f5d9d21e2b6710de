#pragma once

#include <set>
#include <string>
#include <tuned/error.hpp>
#include <unordered_map>
#include <vector>

#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/ledger.hpp"
#include "runtime/head/state/look_up.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

struct ScopeRecord {
  std::string id;
  std::string parent;  ///< Empty for a job, and for the scope of a detached actor.
  std::string user;
  std::string job;    ///< The id of its outermost scope.
  std::string names;  ///< The scope of its actors' names: its experiment, or else its job.
  std::string group;
  PeerId program{};  ///< Where its workers' output goes.
  PeerId opener{};   ///< The peer with which it ends. None for a detached actor.
  bool detached = false;
  proto::About about;
  std::vector<std::string> logs;  ///< As in OpenScope.
  std::uint64_t opened_tick = 0;  ///< As ObjectCollector counts them.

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
  /// Removes and returns the scope and all inside it, innermost first. Empty if it has ended.
  [[nodiscard]] std::vector<ScopeRecord> close(const std::string& id);
  /// Until its opener closes it too, what is asked of this closed scope is refused with `error`.
  void mark_stopped(const ScopeRecord& scope, const Error& error);
  /// If `parent` is marked as stopped, marks the new id `child` too, and returns true.
  [[nodiscard]] bool pass_on_stop(const std::string& parent, const std::string& child,
                                  const std::string& user);

  [[nodiscard]] ScopeRecord* find(const std::string& id) { return look_up(scopes_, id); }
  [[nodiscard]] const std::unordered_map<std::string, ScopeRecord>& all() const { return scopes_; }
  /// Returns `user`'s scope `id`. Throws mark_stopped()'s error, or else `not_found`, the same for
  /// a scope that has ended and for another user's.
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
