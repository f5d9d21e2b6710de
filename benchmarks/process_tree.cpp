#include "benchmarks/process_tree.hpp"

#include <cctype>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

namespace tuned::benchmarks {
namespace {

/// The number after `label` in one of a process's files, or 0 where the process has ended.
std::uint64_t field(pid_t process, const std::string& name, const std::string& label) {
  std::ifstream file("/proc/" + std::to_string(process) + "/" + name);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(label)) return std::stoull(line.substr(label.size()));
  }
  return 0;
}

std::vector<pid_t> tree_of(pid_t root) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name.front()) == 0) continue;
    const pid_t process = std::stoi(name);
    children[static_cast<pid_t>(field(process, "status", "PPid:"))].push_back(process);
  }

  std::vector<pid_t> tree{root};
  for (std::size_t next = 0; next < tree.size(); ++next) {
    const std::vector<pid_t>& own = children[tree[next]];
    tree.insert(tree.end(), own.begin(), own.end());
  }
  return tree;
}

}  // namespace

std::uint64_t tree_pss_bytes(pid_t root) {
  std::uint64_t bytes = 0;
  for (const pid_t process : tree_of(root)) bytes += 1024 * field(process, "smaps_rollup", "Pss:");
  return bytes;
}

double tree_cpu_s(pid_t root) {
  double seconds = 0;
  for (const pid_t process : tree_of(root)) {
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &time) != 0) continue;
    seconds += static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
  }
  return seconds;
}

}  // namespace tuned::benchmarks
