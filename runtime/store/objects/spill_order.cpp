#include "runtime/store/objects/spill_order.hpp"

#include <algorithm>

namespace tuned::runtime::store {

void SpillOrder::on_added(const std::string& object, std::uint64_t bytes, const std::string& user) {
  on_removed(object);
  Share& share = shares_[user];
  // One that can never fit must not push the others out before it.
  places_[object] = share.order.insert(bytes > max_bytes_ ? share.order.begin() : share.order.end(),
                                       {object, bytes, user});
  share.bytes += bytes;
  bytes_ += bytes;
}

void SpillOrder::on_used(const std::string& object) {
  const auto place = places_.find(object);
  if (place == places_.end() || place->second->bytes > max_bytes_) return;
  std::list<Entry>& order = shares_.at(place->second->user).order;
  order.splice(order.end(), order, place->second);
}

void SpillOrder::on_removed(const std::string& object) {
  const auto place = places_.find(object);
  if (place == places_.end()) return;
  const auto share = shares_.find(place->second->user);
  bytes_ -= place->second->bytes;
  share->second.bytes -= place->second->bytes;
  share->second.order.erase(place->second);
  if (share->second.order.empty()) shares_.erase(share);
  places_.erase(place);
}

std::string SpillOrder::take_first(const Share& share) {
  std::string object = share.order.front().object;
  on_removed(object);
  return object;
}

std::optional<std::string> SpillOrder::take_next() {
  if (!holds_too_much()) return std::nullopt;
  const auto size = [this](const auto& entry) -> std::uint64_t {
    return bytes_ > max_bytes_ ? entry.second.bytes : entry.second.order.size();
  };
  return take_first(std::ranges::max_element(shares_, {}, size)->second);
}

std::optional<std::string> SpillOrder::take_beyond(const std::string& user,
                                                   std::uint64_t bound_bytes) {
  const auto share = shares_.find(user);
  if (share == shares_.end() || share->second.bytes <= bound_bytes) return std::nullopt;
  return take_first(share->second);
}

std::optional<std::string> SpillOrder::take_next_of(const std::string& user) {
  const auto share = shares_.find(user);
  if (share == shares_.end() || !holds_too_much()) return std::nullopt;
  return take_first(share->second);
}

}  // namespace tuned::runtime::store
