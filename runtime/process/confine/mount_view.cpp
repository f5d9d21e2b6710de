#include "runtime/process/confine/mount_view.hpp"

#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>

#include "runtime/base/new_calls.hpp"

namespace tuned::runtime {
namespace {

// As in <linux/mount.h> and <linux/openat2.h>, which may be missing.
constexpr unsigned at_recursive = 0x8000;
constexpr unsigned open_tree_clone = 1;
constexpr unsigned both_paths_empty = 0x44;
constexpr unsigned close_on_exec = 1;
constexpr unsigned set_string = 1;
constexpr unsigned create = 6;
constexpr std::uint64_t read_only = 1;
constexpr unsigned no_suid = 2;
constexpr unsigned no_devices_or_programs = 4U | 8U;
constexpr std::uint64_t resolve_no_symlinks = 4;

net::Fd as_file(long result) { return net::Fd(static_cast<int>(result)); }

bool move(const net::Fd& mount, const net::Fd& place) {
  return mount && place &&
         ::syscall(new_call::move_mount, mount.get(), "", place.get(), "", both_paths_empty) == 0;
}

/// Finds `path`, or else makes it and the folders above it.
net::Fd make_beneath(const net::Fd& root, char* path, bool is_folder) {
  if (net::Fd found = find_beneath(root, path); found || errno != ENOENT) return found;
  char* const slash = std::strrchr(path, '/');
  if (slash == nullptr) return {};
  *slash = '\0';
  const net::Fd above = make_beneath(root, path, true);
  *slash = '/';
  if (!above) return {};
  // A placeholder file is unreadable, so that nobody takes it for an empty data set.
  const int result = is_folder ? ::mkdirat(above.get(), slash + 1, ACCESSPERMS)
                               : ::mknodat(above.get(), slash + 1, S_IFREG, 0);
  return result == 0 || errno == EEXIST ? find_beneath(root, path) : net::Fd();
}

}  // namespace

net::Fd find_beneath(const net::Fd& root, const char* path) {
  const std::array<std::uint64_t, 3> how{O_PATH | O_NOFOLLOW | O_CLOEXEC, 0, resolve_no_symlinks};
  path += std::strspn(path, "/");
  return as_file(
      ::syscall(new_call::openat2, root.get(), *path == '\0' ? "." : path, how.data(), sizeof how));
}

net::Fd copy_mounts(const net::Fd& file, bool is_writable) {
  constexpr unsigned whole_tree = AT_EMPTY_PATH | at_recursive;
  net::Fd copy = as_file(
      ::syscall(new_call::open_tree, file.get(), "", whole_tree | open_tree_clone | O_CLOEXEC));
  if (!copy || is_writable) return copy;
  const std::array<std::uint64_t, 4> change{read_only};
  const long result =
      ::syscall(new_call::mount_setattr, copy.get(), "", whole_tree, change.data(), sizeof change);
  return result == 0 ? std::move(copy) : net::Fd();
}

net::Fd new_mount(const char* type, const char* option, const char* value) {
  const net::Fd system = as_file(::syscall(new_call::fsopen, type, close_on_exec));
  if (!system ||
      (option != nullptr &&
       ::syscall(new_call::fsconfig, system.get(), set_string, option, value, 0) != 0) ||
      ::syscall(new_call::fsconfig, system.get(), create, nullptr, nullptr, 0) != 0) {
    return {};
  }
  const unsigned limits = std::strcmp(type, "proc") == 0 ? no_devices_or_programs : 0;
  return as_file(::syscall(new_call::fsmount, system.get(), close_on_exec, no_suid | limits));
}

// A path starts at the process's root, and does not see what is mounted on top of that.
bool MountView::open() {
  if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0) return false;
  const net::Fd host(::open("/", O_PATH | O_CLOEXEC));
  mount_points_ = new_mount("tmpfs", "mode", "755");
  if (!move(mount_points_, host)) return false;
  root_ = copy_mounts(mount_points_, false);
  if (!move(root_, mount_points_)) return false;
  for_each_name(host, [&](const char* name) {
    std::array<char, NAME_MAX + 2> path{};
    std::snprintf(path.data(), path.size(), "/%s", name);
    // An entry that has just vanished, or whose file server has, is left out.
    static_cast<void>(attach(copy_mounts(find_beneath(host, name), false), path.data()));
  });
  return true;
}

bool MountView::attach(const net::Fd& mount, char* path) const {
  struct stat status {};
  return mount && ::fstat(mount.get(), &status) == 0 &&
         make_beneath(mount_points_, path, S_ISDIR(status.st_mode)) &&
         move(mount, make_beneath(root_, path, S_ISDIR(status.st_mode)));
}

bool MountView::cover(char* path, bool can_be_listed) const {
  constexpr mode_t to_enter = S_IXUSR | S_IXGRP | S_IXOTH;
  constexpr mode_t to_list = S_IRUSR | S_IRGRP | S_IROTH;
  if (struct stat status{};
      ::fstat(find_beneath(root_, path).get(), &status) == 0 && S_ISREG(status.st_mode)) {
    return attach(copy_mounts(make_beneath(mount_points_, path, false), false), path);
  }
  const net::Fd folder = make_beneath(mount_points_, path, true);
  return folder &&
         ::fchmodat(mount_points_.get(), path + 1, to_enter | (can_be_listed ? to_list : 0), 0) ==
             0 &&
         attach(copy_mounts(folder, false), path);
}

// Not pivot_root(), which fails on a host without a disk.
bool MountView::enter() const { return ::fchdir(root_.get()) == 0 && ::chroot(".") == 0; }

}  // namespace tuned::runtime
