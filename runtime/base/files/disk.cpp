#include "runtime/base/files/disk.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "net/fd.hpp"
#include "runtime/base/files/disk_space.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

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
  if (runtime::store::is_full(folder)) {
    throw std::system_error(ENOSPC, std::generic_category(), "cannot write in " + folder.native());
  }
}

}  // namespace tuned::tune::detail
