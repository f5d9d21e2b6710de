#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>

namespace tuned::runtime::store {

/// Decides which objects leave memory for the disk: the least recently used, of the user who has
/// most there.
class SpillOrder {
 public:
  SpillOrder(std::uint64_t max_bytes, std::size_t max_objects)
      : max_bytes_(max_bytes), max_objects_(max_objects) {}

  void on_added(const std::string& object, std::uint64_t bytes, const std::string& user = {});
  // Both ignore an object that is not in memory.
  void on_used(const std::string& object);
  void on_removed(const std::string& object);

  // Each take function returns the next object to spill, and forgets it.

  /// While memory holds too much: an object of the user who has most there.
  [[nodiscard]] std::optional<std::string> take_next();
  /// While the user has more than `bound_bytes`, the next of theirs.
  [[nodiscard]] std::optional<std::string> take_beyond(const std::string& user,
                                                       std::uint64_t bound_bytes);
  /// While memory holds too much, the next of the user's.
  [[nodiscard]] std::optional<std::string> take_next_of(const std::string& user);

 private:
  struct Entry {
    std::string object;
    std::uint64_t bytes = 0;
    std::string user;
  };
  struct Share {
    std::uint64_t bytes = 0;
    std::list<Entry> order;  ///< The next to go comes first.
  };

  [[nodiscard]] bool holds_too_much() const {
    return bytes_ > max_bytes_ || places_.size() > max_objects_;
  }
  [[nodiscard]] std::string take_first(const Share& share);

  std::uint64_t max_bytes_;
  std::size_t max_objects_;
  std::uint64_t bytes_ = 0;
  std::map<std::string, Share> shares_;  ///< By user. None is empty.
  std::unordered_map<std::string, std::list<Entry>::iterator> places_;
};

}  // namespace tuned::runtime::store
