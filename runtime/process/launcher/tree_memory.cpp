#include "runtime/process/launcher/tree_memory.hpp"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "runtime/base/child/process_tree.hpp"

namespace tuned::runtime {
namespace {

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
