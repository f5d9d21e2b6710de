#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>

namespace tuned::runtime {

/// The memory that `root` and its descendants use, where that is more than `limit_bytes`. It counts
/// their private pages, resident or swapped, and those that forks still share only once. Files and
/// shared memory that they map are not theirs. Quick below the limit, and may take long above it.
[[nodiscard]] std::optional<std::uint64_t> memory_beyond(pid_t root, std::uint64_t limit_bytes);

}  // namespace tuned::runtime
