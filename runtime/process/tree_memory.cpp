#include "runtime/process/tree_memory.hpp"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "net/fd.hpp"
#include "runtime/process/entries.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kib = 1024;

struct Member {
  pid_t pid = 0;
  pid_t parent = 0;
};

fs::path folder_of(pid_t pid) { return "/proc/" + std::to_string(pid); }

/// Empty where the process has ended, or is not ours to read.
std::string text_of(const fs::path& path) {
  const net::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = ::read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
}

/// 0 where `label` is missing.
std::uint64_t number_after(std::string_view label, std::string_view text) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(std::min(text.find_first_not_of(" \t", at + label.size()), text.size()));
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

using ChildrenByParent = std::multimap<pid_t, pid_t>;

void add_children(pid_t parent, ChildrenByParent& children) {
  for (const fs::path& thread : entries_of(folder_of(parent) / "task")) {
    std::istringstream listed(text_of(thread / "children"));
    for (pid_t child = 0; listed >> child;) children.emplace(parent, child);
  }
}

ChildrenByParent everyones_children() {
  ChildrenByParent children;
  for (const fs::path& entry : entries_of("/proc")) {
    const auto pid = static_cast<pid_t>(number_after("", entry.filename().native()));
    if (pid == 0) continue;
    children.emplace(static_cast<pid_t>(number_after("\nPPid:", text_of(entry / "status"))), pid);
  }
  return children;
}

/// A worker adopts orphans, so nothing that it starts can leave its tree.
std::vector<Member> tree_of(pid_t root) {
  static const bool kernel_lists_children = ::access("/proc/thread-self/children", R_OK) == 0;
  ChildrenByParent children = kernel_lists_children ? ChildrenByParent() : everyones_children();
  std::vector<Member> tree{{.pid = root}};
  std::set<pid_t> seen{root};  // One that is adopted meanwhile may be listed twice.
  for (std::size_t next = 0; next < tree.size(); ++next) {
    const pid_t parent = tree[next].pid;
    if (kernel_lists_children) add_children(parent, children);
    for (auto [child, last] = children.equal_range(parent); child != last; ++child) {
      if (seen.insert(child->second).second) tree.push_back({child->second, parent});
    }
  }
  return tree;
}

/// From counters that the kernel keeps. Includes in full what it shares with its forks.
std::uint64_t whole_bytes(pid_t pid) {
  const std::string status = text_of(folder_of(pid) / "status");
  return (number_after("\nRssAnon:", status) + number_after("\nVmSwap:", status)) * kib;
}

/// For this the kernel walks the process's pages. 0 before Linux 5.3.
std::uint64_t share_bytes(pid_t pid) {
  const std::string sums = text_of(folder_of(pid) / "smaps_rollup");
  return (number_after("\nPss_Anon:", sums) + number_after("\nSwapPss:", sums)) * kib;
}

/// As a child of vfork() or posix_spawn() does, until it executes its program.
bool runs_in_its_parents_memory(const Member& member) {
  if (member.parent == 0) return false;
  const long order = ::syscall(SYS_kcmp, member.pid, member.parent, KCMP_VM, 0, 0);
  if (order >= 0) return order == 0;
  // Containers often forbid that call.
  return text_of(folder_of(member.pid) / "statm") == text_of(folder_of(member.parent) / "statm");
}

/// A process's share grows when a fork ends or writes, so one pass could count a page again.
std::uint64_t sum_of_shares(std::vector<Member> tree) {
  std::erase_if(tree, runs_in_its_parents_memory);
  std::vector<std::uint64_t> first;
  first.reserve(tree.size());
  for (const Member& member : tree) first.push_back(share_bytes(member.pid));
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < tree.size(); ++i) sum += std::min(first[i], share_bytes(tree[i].pid));
  return sum;
}

}  // namespace

std::optional<std::uint64_t> memory_beyond(pid_t root, std::uint64_t limit_bytes) {
  std::vector<Member> tree = tree_of(root);
  std::uint64_t at_least = 0;
  std::uint64_t at_most = 0;
  for (const Member& member : tree) {
    const std::uint64_t bytes = whole_bytes(member.pid);
    at_least = std::max(at_least, bytes);
    at_most += bytes;
  }
  const bool is_in_doubt = at_least <= limit_bytes && at_most > limit_bytes;
  const std::uint64_t used = is_in_doubt ? sum_of_shares(std::move(tree)) : at_least;
  return used > limit_bytes ? std::optional(used) : std::nullopt;
}

}  // namespace tuned::runtime
