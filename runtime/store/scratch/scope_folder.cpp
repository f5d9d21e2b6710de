#include "runtime/extension/scope_folder.hpp"

#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <tuned/error.hpp>

#include "net/keys.hpp"
#include "runtime/base/files/file_io.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/files/tree.hpp"
#include "runtime/store/names.hpp"

namespace tuned::runtime::store {
namespace {

constexpr int max_depth = 256;

/// By descriptor, since the name may stand for something else by now.
void add_permissions(int folder, const std::string& name, const struct stat& seen, mode_t needed) {
  const net::Fd pinned(openat(folder, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  if (!pinned) return;
  const struct stat status = status_of(pinned.get());
  if (status.st_uid != seen.st_uid || status.st_mode != seen.st_mode) return;
  chmod(path_of(pinned.get()).c_str(), (status.st_mode & ACCESSPERMS) | needed);
}

/// Empty where it is no longer a link.
std::string read_link(int folder, const std::string& name) {
  std::string target(PATH_MAX, '\0');
  const ssize_t size = readlinkat(folder, name.c_str(), target.data(), target.size());
  target.resize(size < 0 ? 0 : static_cast<std::size_t>(size));
  return target;
}

ScopeFolder::Spot unless_barred(ScopeFolder::Spot spot, const std::string& path) {
  if (spot.folder >= 0) return spot;
  throw Error(
      ErrorCode::invalid_argument,
      "cannot write " + path + ": a file, a symbolic link or another user's folder is in the way");
}

}  // namespace

ScopeFolder::ScopeFolder(net::Fd folder)
    : folder_(std::move(folder)),
      status_(status_of(folder_.get())),
      is_foreign_(status_.st_uid != geteuid()) {}

ScopeFolder::Spot ScopeFolder::find(const std::string& path) const {
  return walk(steps_of(path), nullptr);
}

ScopeFolder::Spot ScopeFolder::make_way(const std::string& path,
                                        const std::filesystem::path& workshop) const {
  return unless_barred(walk(steps_of(path), &workshop), path);
}

void ScopeFolder::make_folder(const std::string& path,
                              const std::filesystem::path& workshop) const {
  std::vector<std::string> steps = steps_of(path);
  steps.emplace_back(".");
  unless_barred(walk(std::move(steps), &workshop), path);
}

void ScopeFolder::hand_over(int fd) const {
  if (!is_foreign_ || fchown(fd, status_.st_uid, status_.st_gid) == 0) return;
  fail(errno, "cannot give a file to its user");
}

std::vector<ScratchEntry> ScopeFolder::list(const std::string& path, bool with_links) const {
  std::vector<ScratchEntry> entries;
  const Spot spot = find(path);
  struct stat status {};
  if (spot.folder < 0 || !open_up(spot.folder, spot.name, status)) return entries;
  if (const net::Fd inner = enter_own(spot.folder, spot.name)) {
    list_tree(inner.get(), "", 0, with_links, entries);
  }
  return entries;
}

net::Fd ScopeFolder::open(const std::string& path) const {
  const Spot spot = find(path);
  struct stat status {};
  if (spot.folder < 0 || !open_up(spot.folder, spot.name, status)) return {};
  net::Fd file(openat(spot.folder, spot.name.c_str(),
                      O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (const int error = errno; !file) {
    if (!is_absent(error)) fail(error, "cannot read " + path);
    return {};
  }
  status = status_of(file.get());
  if (!S_ISREG(status.st_mode) || (is_foreign_ && status.st_uid != status_.st_uid)) return {};
  return file;
}

void ScopeFolder::remove(const std::string& path) const {
  const Spot spot = find(path);
  if (spot.folder < 0 || remove_tree(spot.folder, spot.name.c_str())) return;
  const int error = errno;
  fail(error, "cannot remove " + path);
}

ScopeFolder::Spot ScopeFolder::walk(std::vector<std::string> steps,
                                    const std::filesystem::path* workshop) const {
  Spot spot{.folder = folder_.get(), .name = "."};
  if (steps.empty()) return spot;
  spot.name = std::move(steps.back());
  steps.pop_back();
  for (const std::string& name : steps) {
    net::Fd inner = enter_own(spot.folder, name);
    if (!inner && workshop != nullptr) {
      add_folder(spot.folder, name, *workshop);
      inner = enter_own(spot.folder, name);
    }
    spot.held = std::move(inner);
    spot.folder = spot.held.get();
    if (!spot.held) break;
  }
  return spot;
}

net::Fd ScopeFolder::enter_own(int folder, const std::string& name) const {
  net::Fd inner = enter(folder, name);
  if (inner && is_foreign_ && status_of(inner.get()).st_uid != status_.st_uid) return {};
  return inner;
}

// Makes the folder in `workshop` and renames it, or a worker could swap it before the chown.
void ScopeFolder::add_folder(int folder, const std::string& name,
                             const std::filesystem::path& workshop) const {
  make_private_folder(workshop);
  const std::filesystem::path made = workshop / net::random_id();
  if (mkdir(made.c_str(), ACCESSPERMS) == 0 &&
      (!is_foreign_ || lchown(made.c_str(), status_.st_uid, status_.st_gid) == 0) &&
      renameat(AT_FDCWD, made.c_str(), folder, name.c_str()) == 0) {
    return;
  }
  const int error = errno;
  rmdir(made.c_str());
  if (error != EEXIST && error != ENOTEMPTY && error != ENOTDIR) {
    fail(error, "cannot make the folder " + name);
  }
}

/// Gives a file or folder back the permissions that its owner needs to take it away. False for
/// anything else, and for what the scope's user may not have.
bool ScopeFolder::open_up(int folder, const std::string& name, struct stat& status) const {
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
  const bool is_folder = S_ISDIR(status.st_mode);
  if (!is_folder && !S_ISREG(status.st_mode)) return false;
  if (status.st_uid != status_.st_uid) {
    return !is_foreign_ &&
           faccessat(folder, name.c_str(), is_folder ? R_OK | X_OK : R_OK, AT_EACCESS) == 0;
  }
  const mode_t needed = is_folder ? S_IRWXU : S_IRUSR;
  if ((status.st_mode & needed) != needed) add_permissions(folder, name, status, needed);
  return true;
}

/// False where the folder holds something, but nothing that is listed.
bool ScopeFolder::list_tree(int folder, const std::string& prefix, int depth, bool with_links,
                            std::vector<ScratchEntry>& entries) const {
  if (depth > max_depth) {
    throw Error(ErrorCode::limit_exceeded, "folders are nested more than 256 levels deep");
  }
  const std::size_t before = entries.size();
  const std::vector<std::string> names = names_in(folder);
  for (const std::string& name : names) {
    struct stat status {};
    std::string link;
    if (!open_up(folder, name, status)) {
      if (with_links && S_ISLNK(status.st_mode)) link = read_link(folder, name);
      if (link.empty()) continue;
    }
    ScratchEntry& entry = entries.emplace_back();
    entry.link = std::move(link);
    entry.path = prefix + name;
    entry.is_folder = S_ISDIR(status.st_mode);
    if (!entry.is_folder) {
      entry.executable = (status.st_mode & S_IXUSR) != 0;
      entry.size = static_cast<std::uint64_t>(status.st_size);
      entry.is_sparse = is_sparse(status);
      entry.inode = status.st_ino;
      entry.mode = status.st_mode;
      entry.written_ns = status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
    } else if (const net::Fd inner = enter_own(folder, name);
               !inner ||
               !list_tree(inner.get(), prefix + name + '/', depth + 1, with_links, entries)) {
      entries.pop_back();
    }
  }
  return names.empty() || entries.size() > before;
}

}  // namespace tuned::runtime::store
