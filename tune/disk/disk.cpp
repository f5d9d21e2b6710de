#include "tune/disk/disk.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

#include "net/fd.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t least_free_bytes = std::uint64_t{256} << 10U;

net::Fd open_to_flush(const fs::path& path) {
  net::Fd fd(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  if (const int error = errno; !fd && error != ENOENT && error != EACCES) {
    throw std::system_error(error, std::generic_category(), "cannot open " + path.native());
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
    if (const int error = errno; error != EINVAL && error != ENOTSUP) {  // Not all can.
      throw std::system_error(error, std::generic_category(), "cannot write " + path.native());
    }
  }
}

void flush_tree(const fs::path& folder) {
  std::vector<fs::path> paths(fs::recursive_directory_iterator(folder), {});
  paths.push_back(folder);
  flush(paths);
}

void require_space(const fs::path& folder) {
  struct statvfs status {};
  if (::statvfs(folder.c_str(), &status) != 0) return;
  // A file system that has no such limit gives a total of 0.
  const std::uint64_t free_blocks = ::geteuid() == 0 ? status.f_bfree : status.f_bavail;
  if ((status.f_blocks > 0 && free_blocks * status.f_frsize < least_free_bytes) ||
      (status.f_files > 0 && status.f_ffree == 0)) {
    throw std::system_error(ENOSPC, std::generic_category(), "cannot write in " + folder.native());
  }
}

}  // namespace tuned::tune::detail
