#pragma once

#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdint>
#include <filesystem>

namespace tuned::runtime::store {

/// Whether the folder's file system has next to nothing left, so that what was written there just
/// now may be cut short. False where the folder is missing.
[[nodiscard]] inline bool is_full(const std::filesystem::path& folder) {
  constexpr std::uint64_t least_free_bytes = std::uint64_t{256} << 10U;
  struct statvfs status {};
  if (::statvfs(folder.c_str(), &status) != 0) return false;
  // A file system that has no such limit gives a total of 0.
  const std::uint64_t free_blocks = ::geteuid() == 0 ? status.f_bfree : status.f_bavail;
  return (status.f_blocks > 0 && free_blocks * status.f_frsize < least_free_bytes) ||
         (status.f_files > 0 && status.f_ffree == 0);
}

}  // namespace tuned::runtime::store
