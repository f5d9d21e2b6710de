// A thread of the worker looks at the disk of its present attempt ten times a second, or more.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tuned::tune::detail {

/// Until the next call, notes whether the disk of `folder` fills up, and frees the middle of each
/// of `logs` that is longer than `max_log_bytes`. That leaves a hole, so those who write or follow
/// it notice nothing.
void watch_disk(std::filesystem::path folder, std::vector<std::filesystem::path> logs,
                std::uint64_t max_log_bytes);

/// The free space does not show a user's quota. Only a write does, which takes longer.
enum class Quota { probe, ignore };

/// Throws NodeFault where that disk is full, or has been since watch_disk(), or the folder is gone.
/// Many a program does not notice a write that fails, so nothing that it made can then be trusted.
void require_sound_disk(Quota quota = Quota::probe);

}  // namespace tuned::tune::detail
