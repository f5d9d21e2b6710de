// Workers share a large cached file through hard links. A worker with the node's uid could change
// it, so the file gets a time long past and a fixed mode, by which is_intact() detects a change.
#pragma once

#include <sys/stat.h>

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <utility>

namespace tuned::runtime {

/// A shipped file of this size is not copied for each worker, but shown read-only. Root can write
/// to any file, so its workers get copies all the same.
constexpr std::uint64_t min_uncopied_bytes = std::uint64_t{64} << 20U;

namespace store {

/// In 2023. Any write gives a file a later time.
constexpr std::int64_t seal_limit_s = 1'700'000'000;

/// The time of a large file whose source has `written_ns`: 25 years earlier, which keeps the order.
[[nodiscard]] constexpr std::int64_t sealed_ns(std::int64_t written_ns) {
  constexpr std::int64_t second_ns = 1'000'000'000;
  constexpr std::int64_t shift_ns = 788'940'000 * second_ns;
  return std::min(std::max(written_ns, shift_ns) - shift_ns, seal_limit_s * second_ns);
}

/// Whether the file has that size and, if it is large, is still sealed.
[[nodiscard]] inline bool is_intact(const std::filesystem::path& file, std::uint64_t size) {
  struct stat status {};
  if (::stat(file.c_str(), &status) != 0 || std::cmp_not_equal(status.st_size, size)) return false;
  return size < min_uncopied_bytes ||
         (status.st_mtim.tv_sec <= seal_limit_s && (status.st_mode & S_IWUSR) == 0);
}

}  // namespace store
}  // namespace tuned::runtime
