#pragma once

#include <cstdint>
#include <filesystem>
#include <tuned/env.hpp>

namespace tuned::runtime {

/// What a node may use of its host.
struct Hardware {
  double cpus = 0;
  std::uint64_t memory_bytes = 0;
  Variables labels;
};

/// This host's CPUs and memory, within this process's affinity, cgroups and Slurm allocation.
[[nodiscard]] Hardware detect_hardware();

/// What is left of `host` under the cgroups that `root`/proc and `root`/sys describe, and the Slurm
/// allocation that `variables` describe. What cannot be read limits nothing.
[[nodiscard]] Hardware within_limits(Hardware host, const std::filesystem::path& root,
                                     const Variables& variables);

}  // namespace tuned::runtime
