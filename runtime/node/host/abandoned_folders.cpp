#include "runtime/node/host/abandoned_folders.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "net/address.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

/// A link to the host's name. A folder's lock does not show on another host that shares the disk.
constexpr const char* mark_name = ".temporary";

bool is_marked_here(int folder) {
  const std::string host = net::host_name();
  std::string target(host.size() + 1, '\0');
  return ::readlinkat(folder, mark_name, target.data(), target.size()) == std::ssize(host) &&
         target.starts_with(host);
}

void remove_if_abandoned(const fs::path& path) {
  const net::Fd folder(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!folder || ::fstat(folder.get(), &status) != 0 || status.st_uid != ::geteuid() ||
      !is_marked_here(folder.get()) || ::flock(folder.get(), LOCK_EX | LOCK_NB) != 0) {
    return;
  }
  // The mark goes last, since this process may be killed too.
  for (const fs::path& entry : entries_of(path)) {
    if (entry.filename() != mark_name) remove_tree(folder.get(), entry.filename().c_str());
  }
  remove_tree(AT_FDCWD, path.c_str());
}

}  // namespace

Leftovers claim_temporary_folder(const fs::path& folder) {
  net::Fd lock = open_to_read(folder);
  // Mark the folder only once it is locked. An unmarked folder is never removed as abandoned.
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::create_symlink(net::host_name(), folder / mark_name, ignored);
  }
  for (const fs::path& other : entries_of(folder.parent_path())) {
    const fs::path name = other.filename();
    if (name.native().starts_with("tuned-") && name != folder.filename())
      remove_if_abandoned(other);
  }
  // The large parts first, so that they go while the mark is there.
  return {.folders = {folder / "scopes", folder / "code", folder / "cache", folder},
          .lock = std::move(lock)};
}

}  // namespace tuned::runtime
