#include "runtime/base/child/process_tree.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "net/fd.hpp"
#include "runtime/base/files/tree.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(pid_t pid) { return "/proc/" + std::to_string(pid); }

std::string text_of(const fs::path& path) {
  const net::Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = ::read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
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

}  // namespace

std::vector<TreeMember> tree_of(pid_t root) {
  static const bool kernel_lists_children = ::access("/proc/thread-self/children", R_OK) == 0;
  ChildrenByParent children = kernel_lists_children ? ChildrenByParent() : everyones_children();
  std::vector<TreeMember> tree{{.pid = root}};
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

std::vector<pid_t> descendants_of(pid_t root) {
  std::vector<pid_t> pids;
  for (const TreeMember& member : tree_of(root)) {
    if (member.pid != root) pids.push_back(member.pid);
  }
  return pids;
}

bool is_at_rest(pid_t pid) {
  const std::string stat = process_file(pid, "stat");
  const std::size_t state = stat.rfind(") ");
  return state == std::string::npos ||
         std::string_view("TtZX").find(stat[state + 2]) != std::string::npos;
}

std::string process_file(pid_t pid, const char* name) { return text_of(folder_of(pid) / name); }

std::uint64_t number_after(std::string_view label, std::string_view text, int base) {
  const std::size_t at = text.find(label);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(std::min(text.find_first_not_of(" \t", at + label.size()), text.size()));
  std::uint64_t number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number, base);
  return number;
}

}  // namespace tuned::runtime
