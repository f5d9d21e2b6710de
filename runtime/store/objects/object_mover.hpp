#pragma once

#include <map>
#include <vector>

#include "runtime/store/client/fetcher.hpp"
#include "runtime/store/objects/object_store.hpp"

namespace tuned::runtime::store {

/// Puts a draining node's objects into other stores. They stay here too, for as long as the node.
/// For one thread at a time.
class ObjectMover {
 public:
  ObjectMover(ObjectStore& objects, Fetcher& fetcher) : objects_(objects), fetcher_(fetcher) {}

  /// Sends each original to the first of `stores` that accepts it, unless it has moved to one of
  /// them. Returns false if every store refused some object.
  [[nodiscard]] bool move(std::vector<net::Endpoint> stores);

 private:
  /// Uploads one object to `store`. Throws Error.
  void send(const StoredObject& object, const net::Endpoint& store);
  /// Drops the moved copies of freed objects, since a drop order may have overtaken the copy.
  void pass_on_drops();

  ObjectStore& objects_;
  Fetcher& fetcher_;
  std::map<StoredObject, net::Endpoint> moved_;
};

}  // namespace tuned::runtime::store
