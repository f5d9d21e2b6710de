#include "runtime/store/objects/object_mover.hpp"

#include <algorithm>
#include <set>

#include "runtime/base/log.hpp"

namespace tuned::runtime::store {

void ObjectMover::send(const StoredObject& object, const net::Endpoint& store) {
  const net::Fd content = objects_.open(object.user, object.id);
  if (!content) return;
  fetcher_.fetch(object.user, "move " + object.id, store, [&](StoreClient& client) {
    const auto upload = client.put(object.id, object.scope);
    read_chunks(content.get(), 0,
                [&](std::string_view chunk) { upload->write(chunk.data(), chunk.size()); });
    upload->finish();
  });
  moved_[object] = store;
}

bool ObjectMover::move(std::vector<net::Endpoint> stores) {
  bool has_moved_all = true;
  for (const StoredObject& object : objects_.originals()) {
    const auto moved = moved_.find(object);
    const bool is_safe =
        moved != moved_.end() &&
        std::ranges::count(stores, moved->second.public_key, &net::Endpoint::public_key) > 0;
    if (stores.empty() || is_safe) continue;
    std::size_t tries_left = stores.size();
    for (; tries_left > 0; --tries_left) {
      try {
        send(object, stores.front());
        break;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled) return false;
        log().warn("could not move the object {} to {}: {}", object.id, stores.front().address,
                   error.what());
        std::ranges::rotate(stores, stores.begin() + 1);  // Try the failing store last.
      }
    }
    has_moved_all = has_moved_all && tries_left > 0;
  }
  pass_on_drops();
  return has_moved_all;
}

void ObjectMover::pass_on_drops() {
  const std::vector<StoredObject> originals = objects_.originals();
  const std::set<StoredObject> kept(originals.begin(), originals.end());
  for (auto next = moved_.begin(); next != moved_.end();) {
    const auto entry = next++;
    const StoredObject& object = entry->first;
    if (kept.contains(object)) continue;
    try {
      fetcher_.fetch(object.user, "drop " + object.id, entry->second,
                     [&object](StoreClient& client) { client.drop(object.id); });
    } catch (const Error&) {
      // The node is stopping, or the user has been removed from every store.
    }
    moved_.erase(entry);
  }
}

}  // namespace tuned::runtime::store
