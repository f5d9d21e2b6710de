// Workers share a large cached file through hard links. A worker with the node's uid could change
// it, so the file gets a fixed time and mode, by which is_intact() detects a change.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <utility>

namespace tuned::runtime {

/// A shipped file of this size is not copied for each worker, but shown read-only. Root can write
/// to any file, so its workers get copies all the same.
constexpr std::uint64_t min_uncopied_bytes = std::uint64_t{64} << 20U;

namespace store {

constexpr time_t sealed_time_s = 1'000'000'000;

/// For a read-only file that is complete. A small one is never shared, and keeps its time.
inline void seal(const std::filesystem::path& file, std::uint64_t size) {
  if (size < min_uncopied_bytes) return;
  const std::array times{timespec{0, UTIME_OMIT}, timespec{sealed_time_s, 0}};
  ::utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

/// Whether the file has that size and, if it is large, is still as seal() left it.
[[nodiscard]] inline bool is_intact(const std::filesystem::path& file, std::uint64_t size) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || std::cmp_not_equal(status.st_size, size)) return false;
  return size < min_uncopied_bytes ||
         (status.st_mtim.tv_sec == sealed_time_s && (status.st_mode & S_IWUSR) == 0);
}

}  // namespace store
}  // namespace tuned::runtime
