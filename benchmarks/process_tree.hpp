#pragma once

#include <sys/types.h>

#include <cstdint>

namespace tuned::benchmarks {

/// The proportional set size of a process and of all its descendants.
[[nodiscard]] std::uint64_t tree_pss_bytes(pid_t root);

/// The CPU time that those of them which still live have used.
[[nodiscard]] double tree_cpu_s(pid_t root);

}  // namespace tuned::benchmarks
