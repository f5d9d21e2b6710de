#pragma once

#include <filesystem>
#include <vector>

namespace tuned::program {

/// Sends SIGTERM to all that this process has started. One that writes to a file below `folder`,
/// and handles SIGINT but not SIGTERM, gets SIGINT: Python flushes its files only then. Gives the
/// files that are open in processes that handle neither.
[[nodiscard]] std::vector<std::filesystem::path> ask_descendants_to_end(
    const std::filesystem::path& folder);

/// Whether a file is empty or ends where a full buffer of stdio's would.
[[nodiscard]] bool ends_with_a_buffer(const std::filesystem::path& file);

}  // namespace tuned::program
