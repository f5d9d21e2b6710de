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

/// Tells nodes to drop objects. Any node that has used a scope may have a copy of its objects, and
/// those that are held outlive the scope.
class ObjectPlaces {
 public:
  struct Freed {
    std::string user;  ///< As nodes know them.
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

  ObjectPlaces(const Nodes& nodes, Scopes& scopes, Outbox& outbox)
      : nodes_(nodes), scopes_(scopes), outbox_(outbox) {}

  void drop(const std::vector<Freed>& objects);
  /// A node has told of a scope. It may have missed the latest drops.
  void repeat_drops(const std::string& scope, PeerId node);
  /// Its objects stay until on_tick() says otherwise.
  void on_scope_ended(const ScopeRecord& scope);
  /// The node may have objects of a scope that is not open.
  void keep(const std::string& scope, PoolId node);
  /// It is being stopped, or is lost. It may have sent objects of its job's scopes without telling
  /// the head. An empty `job` stands for all of the user's.
  void on_process_ending(const std::string& user, const std::string& process,
                         const std::string& job);
  /// Drops what is left of the ended scopes that are not in use: objects that no process told of.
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
