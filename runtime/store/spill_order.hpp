#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <unordered_map>

namespace tuned::runtime::store {

/// Decides which objects leave memory for the disk: the least recently used.
class SpillOrder {
 public:
  SpillOrder(std::uint64_t max_bytes, std::size_t max_objects)
      : max_bytes_(max_bytes), max_objects_(max_objects) {}

  void on_added(const std::string& object, std::uint64_t bytes);
  // Both ignore an object that is not in memory.
  void on_used(const std::string& object);
  void on_removed(const std::string& object);

  /// While memory holds too much, the next to go. It counts as gone from here on.
  [[nodiscard]] std::optional<std::string> take_next();

 private:
  struct Entry {
    std::string object;
    std::uint64_t bytes = 0;
  };

  std::uint64_t max_bytes_;
  std::size_t max_objects_;
  std::uint64_t bytes_ = 0;
  std::list<Entry> order_;  ///< The next to go comes first.
  std::unordered_map<std::string, std::list<Entry>::iterator> places_;
};

}  // namespace tuned::runtime::store
