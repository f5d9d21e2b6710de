#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tuned::testing {

struct ProcessRow {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string command_line;  ///< With a space after each word.
  std::string cwd;           ///< As its own host names it. Empty where it is not ours to read.
};

/// Every live process in /proc, on whichever host.
[[nodiscard]] std::vector<ProcessRow> all_processes();
/// Its children first, then theirs, and so on.
[[nodiscard]] std::vector<ProcessRow> descendants_of(pid_t ancestor);

}  // namespace tuned::testing
