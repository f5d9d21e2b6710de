#pragma once

namespace tuned::runtime {

/// The value of `key` in `map`, or null.
template <class Map>
[[nodiscard]] auto* look_up(Map& map, const typename Map::key_type& key) {
  const auto entry = map.find(key);
  return entry == map.end() ? nullptr : &entry->second;
}

}  // namespace tuned::runtime
