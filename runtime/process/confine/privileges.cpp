#include "runtime/process/confine/privileges.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

namespace tuned::runtime {
namespace {

/// Makes the folders of `path` that come after its first `known` bytes.
bool make_folders(char* path, std::size_t known) {
  for (char* end = path + known + 1;; ++end) {
    if (*end != '/' && *end != '\0') continue;
    const char next = std::exchange(*end, '\0');
    const bool is_there = ::mkdir(path, S_IRWXU | S_IXGRP | S_IXOTH) == 0 || errno == EEXIST;
    *end = next;
    if (!is_there || next == '\0') return is_there;
  }
}

bool drop_capabilities() {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
  return ::syscall(SYS_capset, &header, none.data()) == 0;
}

}  // namespace

bool show_only(const char* closed, std::span<char* const> shown) {
  // As a slave it still sees what the host mounts later, and the host sees none of this. The
  // working directory stays on what is covered, so relative paths lead to the real folders.
  if (::unshare(CLONE_NEWNS) != 0 ||
      ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0 || ::chdir(closed) != 0 ||
      ::mount("tuned", closed, "tmpfs", MS_NOSUID | MS_NODEV, "mode=711") != 0) {
    return false;
  }
  ::umask(0);
  const std::size_t known = std::strlen(closed);
  for (char* folder : shown) {
    if (!make_folders(folder, known) ||
        ::mount(folder + known + 1, folder, nullptr, MS_BIND | MS_REC, nullptr) != 0) {
      return false;
    }
  }
  return ::chdir("/") == 0;
}

// Older kernels know the option only by its number, and would apply it to the whole host.
bool hide_others_processes() {
  return ::unshare(CLONE_NEWNS) == 0 &&
         ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) == 0 &&
         ::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, "hidepid=noaccess") ==
             0;
}

bool become(uid_t id) {
  const pid_t parent = ::getppid();
  // Root's keyring goes to its descendants, whatever their id. A container may forbid this call,
  // but then also every use of keys.
  constexpr int join_session_keyring = 1;  // The header of Linux 4.18 is not valid C++.
  ::syscall(SYS_keyctl, join_session_keyring, nullptr);
  for (unsigned long capability = 0; ::prctl(PR_CAPBSET_DROP, capability) == 0; ++capability) {
  }
  ::umask(S_IRWXG | S_IRWXO);
  // The change of id keeps capabilities where a secure bit says so, and forgets the death signal.
  if (::setgroups(0, nullptr) != 0 || ::setresgid(id, id, id) != 0 ||
      ::setresuid(id, id, id) != 0 || !drop_capabilities() ||
      ::prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 ||
      ::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0) {
    return false;
  }
  errno = ESRCH;
  return ::getppid() == parent;
}

}  // namespace tuned::runtime
