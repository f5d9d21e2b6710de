#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/nodes.hpp"
#include "runtime/head/scopes.hpp"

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

  ObjectPlaces(const Nodes& nodes, Scopes& scopes, Outbox& outbox)
      : nodes_(nodes), scopes_(scopes), outbox_(outbox) {}

  void drop(const std::vector<Freed>& objects);
  /// A node has told of a scope. It may have missed the latest drops.
  void repeat_drops(const std::string& scope, PeerId node);
  /// The node may have objects of a scope that has ended. They stay until on_tick() says otherwise.
  void keep(const std::string& scope, PoolId node);
  /// Drops what is left of the ended scopes that are not in use: objects that no process told of.
  void on_tick(const std::function<bool(const std::string& scope)>& is_in_use);

 private:
  struct Ended {
    std::set<PoolId> nodes;
    int ticks = 0;
  };

  [[nodiscard]] std::vector<PeerId> peers_of(const std::set<PoolId>& nodes) const;

  const Nodes& nodes_;
  Scopes& scopes_;
  Outbox& outbox_;
  std::map<std::string, Ended> ended_;
  std::deque<Freed> latest_;
};

}  // namespace tuned::runtime
