#include "runtime/store/spill_order.hpp"

namespace tuned::runtime::store {

void SpillOrder::on_added(const std::string& object, std::uint64_t bytes) {
  on_removed(object);
  // One that can never fit must not push the others out before it.
  places_[object] =
      order_.insert(bytes > max_bytes_ ? order_.begin() : order_.end(), {object, bytes});
  bytes_ += bytes;
}

void SpillOrder::on_used(const std::string& object) {
  const auto place = places_.find(object);
  if (place == places_.end() || place->second->bytes > max_bytes_) return;
  order_.splice(order_.end(), order_, place->second);
}

void SpillOrder::on_removed(const std::string& object) {
  const auto place = places_.find(object);
  if (place == places_.end()) return;
  bytes_ -= place->second->bytes;
  order_.erase(place->second);
  places_.erase(place);
}

std::optional<std::string> SpillOrder::take_next() {
  if (bytes_ <= max_bytes_ && order_.size() <= max_objects_) return std::nullopt;
  std::string object = order_.front().object;
  on_removed(object);
  return object;
}

}  // namespace tuned::runtime::store
