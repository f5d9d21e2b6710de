#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace tuned::tune::detail {

/// Until the next call, a thread takes the middle of each of these logs off the disk once it is
/// longer than `max_bytes`. That leaves a hole, so those who write or follow it notice nothing.
void trim_logs(std::vector<std::filesystem::path> logs, std::uint64_t max_bytes);

}  // namespace tuned::tune::detail
