#include "runtime/process/launcher/memory_watch.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "runtime/process/launcher/tree_memory.hpp"

namespace tuned::runtime {
namespace {

using Duration = net::Loop::Clock::duration;

constexpr Duration min_gap = std::chrono::milliseconds(100);
// These keep the watch to a few percent of a core, with many trees or with a large one.
constexpr Duration gap_per_tree = std::chrono::milliseconds(2);
constexpr int gap_per_cost = 20;

Duration thread_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

void MemoryWatch::add(std::uint64_t id, pid_t root, std::uint64_t limit_bytes) {
  thread_.loop().post([this, id, root, limit_bytes] {
    if (trees_.try_emplace(id, Tree{root, limit_bytes}).second) schedule(id, {});
  });
}

void MemoryWatch::remove(std::uint64_t id) {
  thread_.loop().post([this, id] {
    if (const auto tree = trees_.extract(id)) thread_.loop().cancel(tree.mapped().timer);
  });
}

void MemoryWatch::schedule(std::uint64_t id, Duration last_cost) {
  const Duration gap =
      std::max({min_gap, gap_per_tree * std::ssize(trees_), last_cost * gap_per_cost});
  trees_.at(id).timer = thread_.loop().after(gap, [this, id] { measure(id); });
}

void MemoryWatch::measure(std::uint64_t id) {
  const Tree& tree = trees_.at(id);
  const Duration before = thread_time();
  if (const auto used_bytes = memory_beyond(tree.root, tree.limit_bytes)) {
    on_excess_(id, *used_bytes);
  } else {
    schedule(id, thread_time() - before);
  }
}

}  // namespace tuned::runtime
