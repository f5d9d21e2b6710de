#include "benchmarks/memory.hpp"

#include <cctype>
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

}  // namespace

std::uint64_t tree_pss_bytes(pid_t root) {
  std::map<pid_t, std::vector<pid_t>> children;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    if (std::isdigit(name.front()) == 0) continue;
    const pid_t process = std::stoi(name);
    children[static_cast<pid_t>(field(process, "status", "PPid:"))].push_back(process);
  }

  std::uint64_t bytes = 0;
  for (std::vector<pid_t> left{root}; !left.empty();) {
    const pid_t process = left.back();
    left.pop_back();
    bytes += 1024 * field(process, "smaps_rollup", "Pss:");
    left.insert(left.end(), children[process].begin(), children[process].end());
  }
  return bytes;
}

}  // namespace tuned::benchmarks
