#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <unordered_map>

#include "net/loop.hpp"

namespace tuned::runtime {

/// The memory that `root` and its descendants use, where that is more than `limit_bytes`. It counts
/// their private pages, resident or swapped, and those that forks still share only once. Files and
/// shared memory that they map are not theirs. Quick below the limit, and may take long above it.
[[nodiscard]] std::optional<std::uint64_t> memory_beyond(pid_t root, std::uint64_t limit_bytes);

/// Measures process trees from time to time, on a thread of its own. For any thread.
class MemoryWatch {
 public:
  /// Once for each tree, on the watch's thread.
  using OnExcess = std::function<void(std::uint64_t id, std::uint64_t used_bytes)>;

  explicit MemoryWatch(OnExcess on_excess) : on_excess_(std::move(on_excess)) {}

  void add(std::uint64_t id, pid_t root, std::uint64_t limit_bytes);
  /// A measurement that is under way may still be reported.
  void remove(std::uint64_t id);

 private:
  struct Tree {
    pid_t root = 0;
    std::uint64_t limit_bytes = 0;
    net::Loop::TimerId timer = 0;
  };

  void schedule(std::uint64_t id, net::Loop::Clock::duration last_cost);
  void measure(std::uint64_t id);

  OnExcess on_excess_;
  std::unordered_map<std::uint64_t, Tree> trees_;  ///< For the thread.
  net::LoopThread thread_{"tuned-memory"};         // Last, since it uses the rest.
};

}  // namespace tuned::runtime
