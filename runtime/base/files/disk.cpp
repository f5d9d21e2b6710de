#include "runtime/base/files/disk.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#include "net/fd.hpp"
#include "runtime/base/files/file_error.hpp"

namespace tuned {
namespace {

namespace fs = std::filesystem;

net::Fd open_to_flush(const fs::path& path) {
  net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (const int error = errno; !fd && error != ENOENT && error != EACCES) {
    throw FileError(error, "cannot open ", path);
  }
  return fd;
}

}  // namespace

void flush(const std::vector<fs::path>& paths) {
  // With all the writes under way first, one commit of the file system's journal serves for all.
  for (const fs::path& path : paths) {
    const net::Fd fd = open_to_flush(path);
    if (fd) ::sync_file_range(fd.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }
  for (const fs::path& path : paths) {
    const net::Fd fd = open_to_flush(path);
    if (!fd || ::fsync(fd.get()) == 0) continue;
    if (const int error = errno; error != EINVAL && error != ENOTSUP) {  // Some cannot sync.
      throw FileError(error, "cannot write ", path);
    }
  }
}

void flush_tree(const fs::path& folder) {
  std::vector<fs::path> paths(fs::recursive_directory_iterator(folder), {});
  paths.push_back(folder);
  flush(paths);
}

bool is_full(const fs::path& folder) {
  constexpr std::uint64_t least_free_bytes = std::uint64_t{256} << 10U;
  struct statvfs status {};
  if (::statvfs(folder.c_str(), &status) != 0) return false;
  // A file system that has no such limit gives a total of 0.
  const std::uint64_t free_blocks = ::geteuid() == 0 ? status.f_bfree : status.f_bavail;
  return (status.f_blocks > 0 && free_blocks * status.f_frsize < least_free_bytes) ||
         (status.f_files > 0 && status.f_ffree == 0);
}

void require_space(const fs::path& folder) {
  if (is_full(folder)) throw FileError(ENOSPC, "cannot write in ", folder);
}

}  // namespace tuned
