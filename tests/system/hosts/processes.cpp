#include "tests/system/hosts/processes.hpp"

#include <algorithm>
#include <filesystem>
#include <sstream>

#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {

std::vector<ProcessRow> all_processes() {
  std::vector<ProcessRow> rows;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    ProcessRow row;
    if (!(std::istringstream(entry.path().filename()) >> row.pid)) continue;
    const std::string stat = read_file(entry.path() / "stat");
    if (stat.empty()) continue;  // It has just ended.
    char state = 0;
    std::istringstream(stat.substr(stat.rfind(')') + 1)) >> state >> row.parent;
    if (state == 'Z' || state == 'X') continue;
    row.command_line = read_file(entry.path() / "cmdline");
    std::ranges::replace(row.command_line, '\0', ' ');
    std::error_code ignored;
    row.cwd = std::filesystem::read_symlink(entry.path() / "cwd", ignored);
    rows.push_back(std::move(row));
  }
  return rows;
}

std::vector<ProcessRow> descendants_of(pid_t ancestor) {
  const std::vector<ProcessRow> all = all_processes();
  std::vector<ProcessRow> found;
  for (std::size_t visited = 0; visited <= found.size(); ++visited) {
    const pid_t parent = visited == 0 ? ancestor : found[visited - 1].pid;
    for (const ProcessRow& row : all) {
      if (row.parent == parent) found.push_back(row);
    }
  }
  return found;
}

}  // namespace tuned::testing
