#include "runtime/base/files/tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <string_view>
#include <tuple>
#include <utility>

#include "runtime/base/files/file_error.hpp"
#include "runtime/base/files/remove_tree.hpp"

namespace tuned {
namespace {

using Visit = std::function<void(const std::string&, const struct stat&)>;

/// Each level takes a file descriptor. A trial's outputs may not lie so deep.
constexpr int max_walk_depth = 300;
/// The size reported for a folder at max_walk_depth, so that nesting cannot hide usage: 1 PiB.
constexpr blkcnt_t unmeasured_blocks = blkcnt_t{1} << 41U;

net::Fd open_folder(int parent, const char* name) {
  return net::Fd(::openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/// A worker that has this process's Unix id could otherwise hide its files in a closed folder.
void give_back_permissions(int parent, const char* name, const struct stat& status) {
  constexpr mode_t needed = S_IRUSR | S_IXUSR;
  if ((status.st_mode & needed) == needed || ::geteuid() == 0) return;
  ::fchmodat(parent, name, (status.st_mode & ALLPERMS) | needed, AT_SYMLINK_NOFOLLOW);
}

void walk(net::Fd fd, const std::string& prefix, dev_t device, std::optional<uid_t> owner,
          int depth, bool& is_too_deep, const Visit& visit) {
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
    // Once, so that the sum cannot overflow.
    if (S_ISDIR(status.st_mode) && depth == max_walk_depth && !std::exchange(is_too_deep, true))
      status.st_blocks = unmeasured_blocks;
    visit(path, status);
    if (S_ISDIR(status.st_mode) && depth < max_walk_depth) {
      give_back_permissions(parent, name.data(), status);
      walk(open_folder(parent, name.data()), path + '/', device, owner, depth + 1, is_too_deep,
           visit);
    }
  }
}

}  // namespace

bool is_absent(int error) { return error == ENOENT || error == ENOTDIR || error == ELOOP; }

net::Fd enter(int folder, const std::string& name) {
  net::Fd inner = open_folder(folder, name.c_str());
  if (const int error = errno; !inner && !is_absent(error)) fail(error, "cannot open " + name);
  return inner;
}

std::vector<std::string> names_in(int folder) {
  net::Fd own = enter(folder, ".");
  if (!own) return {};
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(own.get()), &closedir);
  if (!stream) fail(errno, "cannot list a folder");
  std::ignore = own.release();
  std::vector<std::string> names;
  while (const dirent* entry = readdir(stream.get())) {
    std::string name(static_cast<const char*>(entry->d_name));
    if (name != "." && name != "..") names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::filesystem::directory_entry> entries_of(const std::filesystem::path& folder,
                                                         std::size_t limit) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone);
       entry != end(entry) && entries.size() < limit; entry.increment(gone)) {
    entries.push_back(*entry);
  }
  return entries;
}

bool is_there(const std::filesystem::path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

void walk_folder(const std::filesystem::path& root, const Visit& visit,
                 std::optional<uid_t> owner) {
  net::Fd top = open_folder(AT_FDCWD, root.c_str());
  struct stat status {};
  bool is_too_deep = false;
  if (top && ::fstat(top.get(), &status) == 0)
    walk(std::move(top), "", status.st_dev, owner, 0, is_too_deep, visit);
}

void remove_file_below(const std::filesystem::path& root, const std::filesystem::path& path) {
  net::Fd folder = open_folder(AT_FDCWD, root.c_str());
  for (const std::filesystem::path& step : path.parent_path()) {
    folder = open_folder(folder.get(), step.c_str());
  }
  if (folder) remove_tree(folder.get(), path.filename().c_str());
}

}  // namespace tuned
