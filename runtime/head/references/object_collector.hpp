#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/state/nodes.hpp"
#include "runtime/head/state/scopes.hpp"

namespace tuned::runtime {

/// Tells nodes to delete freed objects. Any node that has used a scope may have a copy of the
/// scope's objects, and an object that is still held outlives its scope.
class ObjectCollector {
 public:
  struct Freed {
    std::string user;  ///< The name on nodes.
    std::string scope;
    std::string id;
  };

  struct Facts {
    /// `user` is empty where it is not known.
    std::function<bool(const std::string& user, const std::string& scope)> holds_objects;
    /// Whether the process is gone, and all that it has sent is read and reported.
    std::function<bool(const std::string& user, const std::string& process)> is_settled;
  };
  using Tick = std::uint64_t;

  ObjectCollector(const Nodes& nodes, Scopes& scopes, Outbox& outbox)
      : nodes_(nodes), scopes_(scopes), outbox_(outbox) {}

  void drop(const std::vector<Freed>& objects);
  /// Resends the scope's latest drops to a node that has just reported using it.
  void repeat_drops(const std::string& scope, PeerId node);
  /// The scope's objects stay on its nodes until on_tick() sweeps them.
  void on_scope_ended(const ScopeRecord& scope);
  /// Notes that `node` may hold objects of a scope that is not open, to be swept later.
  void keep(const std::string& scope, PoolId node);
  /// Delays sweeps for a process that is stopping or lost, and may have sent objects of its job's
  /// scopes without telling the head. An empty `job` stands for all of the user's jobs.
  void on_process_ending(const std::string& user, const std::string& process,
                         const std::string& job);
  /// Sweeps the ended scopes that are no longer in use, to delete objects that nobody reported.
  void on_tick(const Facts& facts);
  [[nodiscard]] Tick now() const { return now_; }

 private:
  /// A user and a job. Both are empty for a scope that the head has forgotten.
  using Owner = std::pair<std::string, std::string>;

  struct Ended {
    Tick ended = 0;
    Tick opened = 0;
    Owner owner{};
    std::set<PoolId> nodes{};
  };
  struct Ending {
    std::string job;
    std::set<Tick> ticks;
  };

  [[nodiscard]] std::vector<PeerId> peers_of(const std::set<PoolId>& nodes) const;

  const Nodes& nodes_;
  Scopes& scopes_;
  Outbox& outbox_;
  std::map<std::string, Ended> ended_;
  std::map<std::pair<std::string, std::string>, Ending> ending_;  ///< By user and process.
  std::deque<Freed> latest_;
  Tick now_ = 0;
};

}  // namespace tuned::runtime
