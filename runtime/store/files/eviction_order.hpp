#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace tuned::runtime::store {

/// Decides what leaves a cache that is too large: of the entries that no scope has pinned, the one
/// that has been unused for longest.
class EvictionOrder {
 public:
  using Time = std::chrono::system_clock::time_point;

  /// A file's inode and size. It counts once, however many entries have a link to it.
  using Part = std::pair<std::uint64_t, std::uint64_t>;

  explicit EvictionOrder(std::uint64_t limit_bytes) : limit_bytes_(limit_bytes) {}

  /// Replaces what was known of its parts.
  void on_stored(const std::string& name, std::vector<Part> parts, Time used);
  /// Every entry whose name starts so was removed by other means.
  void on_removed(const std::string& prefix);

  /// The entry need not be stored yet.
  void pin(const std::string& scope, const std::string& name);
  /// Ends the scope's pins, which counts as a use. Gives those of its entries that are stored.
  std::vector<std::string> release(const std::string& scope, Time now);
  [[nodiscard]] bool has_pinned(const std::string& scope, const std::string& name) const;
  /// The entry's generation: constant until it is evicted, and never reused. 0 if it is unknown.
  [[nodiscard]] std::uint64_t edition(const std::string& name) const;

  /// The entry to remove now, which it forgets. None where all fits, or all is pinned.
  [[nodiscard]] std::optional<std::string> take_next();
  /// Those that could be removed, whatever the size of the cache.
  [[nodiscard]] std::vector<std::string> unpinned() const;
  /// Forgets the entry. Returns false, and keeps it, if it is pinned or unknown.
  [[nodiscard]] bool take(const std::string& name);

 private:
  struct Entry {
    std::uint64_t edition = 0;
    std::size_t pins = 0;
    std::vector<Part> parts{};  ///< None while it is not stored.
    Time used{};
  };
  using Entries = std::map<std::string, Entry>;

  /// Takes it out of `unpinned_`, so that it can be changed.
  Entries::iterator open(const std::string& name);
  /// Puts it back, or forgets it where it is neither pinned nor stored.
  void close(Entries::iterator entry);
  void set_parts(Entry& entry, std::vector<Part> parts);

  std::uint64_t limit_bytes_;
  std::uint64_t bytes_ = 0;
  std::uint64_t last_edition_ = 0;
  Entries entries_;
  std::map<Part, std::size_t> links_;
  std::set<std::pair<Time, std::string>> unpinned_;
  std::map<std::string, std::set<std::string>> pins_;  ///< By scope.
};

}  // namespace tuned::runtime::store
