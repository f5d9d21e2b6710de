#include "runtime/process/launcher/memory_watch.hpp"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <string>
#include <vector>

#include "runtime/base/child/process_tree.hpp"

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

constexpr std::uint64_t kib = 1024;

/// A process's private memory, from the kernel's counters. Pages shared with forks count in full.
std::uint64_t whole_bytes(pid_t pid) {
  const std::string status = process_file(pid, "status");
  return (number_after("\nRssAnon:", status) + number_after("\nVmSwap:", status)) * kib;
}

/// A process's proportional share (PSS), for which the kernel walks its pages. 0 before Linux 5.3.
std::uint64_t share_bytes(pid_t pid) {
  const std::string sums = process_file(pid, "smaps_rollup");
  return (number_after("\nPss_Anon:", sums) + number_after("\nSwapPss:", sums)) * kib;
}

/// As a child of vfork() or posix_spawn() does, until it executes its program.
bool runs_in_its_parents_memory(const TreeMember& member) {
  if (member.parent == 0) return false;
  const long order = ::syscall(SYS_kcmp, member.pid, member.parent, KCMP_VM, 0, 0);
  if (order >= 0) return order == 0;
  // Containers often forbid that call.
  return process_file(member.pid, "statm") == process_file(member.parent, "statm");
}

/// Takes the lesser of two passes: a share grows when a fork ends or writes, and could count twice.
std::uint64_t sum_of_shares(std::vector<TreeMember> tree) {
  std::erase_if(tree, runs_in_its_parents_memory);
  std::vector<std::uint64_t> first;
  first.reserve(tree.size());
  for (const TreeMember& member : tree) first.push_back(share_bytes(member.pid));
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < tree.size(); ++i) sum += std::min(first[i], share_bytes(tree[i].pid));
  return sum;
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

std::optional<std::uint64_t> memory_beyond(pid_t root, std::uint64_t limit_bytes) {
  std::vector<TreeMember> tree = tree_of(root);
  std::uint64_t at_least = 0;
  std::uint64_t at_most = 0;
  for (const TreeMember& member : tree) {
    const std::uint64_t bytes = whole_bytes(member.pid);
    at_least = std::max(at_least, bytes);
    at_most += bytes;
  }
  const bool is_in_doubt = at_least <= limit_bytes && at_most > limit_bytes;
  const std::uint64_t used = is_in_doubt ? sum_of_shares(std::move(tree)) : at_least;
  return used > limit_bytes ? std::optional(used) : std::nullopt;
}

}  // namespace tuned::runtime
