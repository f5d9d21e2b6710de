#include "runtime/store/folder_walk.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <memory>
#include <string_view>

#include "net/fd.hpp"
#include "runtime/process/remove_tree.hpp"

namespace tuned::runtime::store {
namespace {

using Visit = std::function<void(const std::string&, const struct stat&)>;

/// Each level takes a file descriptor.
constexpr int max_depth = 64;

net::Fd open_folder(int parent, const char* name) {
  return net::Fd(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void walk(net::Fd fd, const std::string& prefix, dev_t device, std::optional<uid_t> owner,
          int depth, const Visit& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(fd ? ::fdopendir(fd.get()) : nullptr,
                                                   ::closedir);
  if (!folder) return;
  const int parent = fd.release();
  while (const dirent* entry = ::readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    struct stat status {};
    if (name == "." || name == ".." ||
        ::fstatat(parent, name.data(), &status, AT_SYMLINK_NOFOLLOW) != 0) {
      continue;
    }
    if (owner && status.st_uid != *owner) continue;
    // On an overlay only folders have the device of their file system.
    if (S_ISDIR(status.st_mode) && status.st_dev != device) continue;
    const std::string path = prefix + name.data();
    visit(path, status);
    if (S_ISDIR(status.st_mode) && depth < max_depth) {
      walk(open_folder(parent, name.data()), path + '/', device, owner, depth + 1, visit);
    }
  }
}

}  // namespace

void walk_folder(const std::filesystem::path& root, const Visit& visit,
                 std::optional<uid_t> owner) {
  net::Fd top = open_folder(AT_FDCWD, root.c_str());
  struct stat status {};
  if (top && ::fstat(top.get(), &status) == 0)
    walk(std::move(top), "", status.st_dev, owner, 0, visit);
}

void remove_file_below(const std::filesystem::path& root, const std::filesystem::path& path) {
  net::Fd folder = open_folder(AT_FDCWD, root.c_str());
  for (const std::filesystem::path& step : path.parent_path()) {
    folder = open_folder(folder.get(), step.c_str());
  }
  if (folder) remove_tree(folder.get(), path.filename().c_str());
}

}  // namespace tuned::runtime::store
