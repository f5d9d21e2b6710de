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

  /// Gives each that was put here, and is nowhere else yet, to the first of `stores` that takes it.
  /// False where they have all refused one.
  [[nodiscard]] bool move(std::vector<net::Endpoint> stores);

 private:
  /// Throws Error.
  void send(const StoredObject& object, const net::Endpoint& store);
  /// The other store may have missed the order to free one, which was still on its way there.
  void pass_on_drops();

  ObjectStore& objects_;
  Fetcher& fetcher_;
  std::map<StoredObject, net::Endpoint> moved_;
};

}  // namespace tuned::runtime::store
