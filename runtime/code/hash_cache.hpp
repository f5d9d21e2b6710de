// Hashing a program's libraries would take longer than all the rest of its start, so their hashes
// are kept from run to run.
#pragma once

#include <chrono>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tuned::runtime {

struct FileToHash {
  int fd = -1;
  std::string_view build_id;  ///< A file without one is hashed every time.
};

/// tuned-cluster/hashes in the user's cache folder. Empty where this Unix user has no such folder.
[[nodiscard]] std::filesystem::path own_hash_cache();

/// The files' hashes, in order. One comes from the file `cache` only for the same inode, size,
/// times and build id. A cache that cannot be read or written costs only time. Throws Error.
[[nodiscard]] std::vector<std::string> hash_code_files(
    std::span<const FileToHash> files, const std::filesystem::path& cache,
    std::chrono::system_clock::time_point now = std::chrono::system_clock::now());

}  // namespace tuned::runtime
