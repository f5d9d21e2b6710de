// What /proc says of a process and its descendants.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tuned::runtime {

struct TreeMember {
  pid_t pid = 0;
  pid_t parent = 0;
};

/// `root` first. A worker adopts orphans, so nothing that it starts can leave its tree.
[[nodiscard]] std::vector<TreeMember> tree_of(pid_t root);
[[nodiscard]] std::vector<pid_t> descendants_of(pid_t root);
/// Whether it is stopped, or has ended.
[[nodiscard]] bool is_at_rest(pid_t pid);

/// Reads /proc/PID/`name`. Empty where the process has ended, or is not ours to read.
[[nodiscard]] std::string process_file(pid_t pid, const char* name);
/// 0 where `label` is missing.
[[nodiscard]] std::uint64_t number_after(std::string_view label, std::string_view text,
                                         int base = 10);

}  // namespace tuned::runtime
