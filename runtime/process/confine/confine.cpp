// Landlock decides what can be opened. It does not cover modes, times and attributes, so all mounts
// but the user's own are read-only. Nor does it cover the kernel's keys, which seccomp does.
#include "runtime/process/confine/confine.hpp"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstddef>
#include <cstdio>
#include <cstring>

#include "runtime/process/confine/landlock.hpp"
#include "runtime/process/confine/mount_view.hpp"

namespace tuned::runtime {
namespace {

template <class... Values>
bool write_setting(const char* path, const char* format, Values... values) {
  const net::Fd file(::open(path, O_WRONLY | O_CLOEXEC));
  return file && ::dprintf(file.get(), format, values...) > 0;
}

bool keep_ids(uid_t user, gid_t group) {
  return write_setting("/proc/self/setgroups", "%s", "deny") &&
         write_setting("/proc/self/uid_map", "%u %u 1", user, user) &&
         write_setting("/proc/self/gid_map", "%u %u 1", group, group);
}

/// Starts this PID namespace at a random id: a user's programs share folders, and many name their
/// files after their process id. The kernel may not offer this, or have a lower limit.
void scatter_process_ids() {
  unsigned random = 0;
  ::syscall(SYS_getrandom, &random, sizeof random, 0);
  for (const unsigned half : {2'000'000U, 16'000U}) {
    if (write_setting("/proc/sys/kernel/ns_last_pid", "%u", half + random % half)) return;
  }
}

/// Blocks the keyring calls: the node owner's keys, such as Kerberos tickets, are open to its uid.
bool forbid_keys() {
  // On each architecture add_key, request_key and keyctl follow each other.
  constexpr unsigned add_key_on_i386 = 286;
  constexpr unsigned add_key_on_arm = 309;
  constexpr unsigned x32_bit = 0x40000000;
  constexpr unsigned long keep_speculation = 4;
  std::array<sock_filter, 12> steps{{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_STMT(BPF_LDX | BPF_IMM, SYS_add_key),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_I386, 0, 1),
      BPF_STMT(BPF_LDX | BPF_IMM, add_key_on_i386),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_ARM, 0, 1),
      BPF_STMT(BPF_LDX | BPF_IMM, add_key_on_arm),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_STMT(BPF_ALU | BPF_AND | BPF_K, ~x32_bit),
      BPF_STMT(BPF_ALU | BPF_SUB | BPF_X, 0),
      BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, SYS_keyctl - SYS_add_key, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  const sock_fprog filter{static_cast<unsigned short>(steps.size()), steps.data()};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, keep_speculation, &filter) == 0;
}

bool is_public(const net::Fd& file) {
  struct stat status {};
  return ::fstat(file.get(), &status) == 0 &&
         (status.st_mode & (S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH)) != 0;
}

using Path = std::array<char, PATH_MAX>;

/// Where the host's own temporary `folder` is, or its entry `name`.
Path moved_path(const char* folder, const char* name) {
  Path path{};
  std::snprintf(path.data(), path.size(), "%s%s%s%s", moved_folders, folder,
                *name == '\0' ? "" : "/", name);
  return path;
}

class Confiner {
 public:
  Confiner(const ConfinementWords& words, net::Fd listed_files)
      : words_(words), listed_(std::move(listed_files)) {}

  const char* run() {
    if (!landlock_.open()) return "use Landlock, which needs Linux 5.19";
    if (!keep_ids(words_.user, words_.group) || !view_.open()) return "mount in a user namespace";
    std::array processes = std::to_array("/proc");
    std::array terminals = std::to_array("/dev/pts");
    if (!add(new_mount("proc"), processes.data(), Right::write)) return "mount a new /proc";
    if (!add(new_mount("devpts", "ptmxmode", "666"), terminals.data(), Right::write) &&
        errno != EROFS) {
      return "mount a new /dev/pts";
    }
    for (char* rule : words_.rules) {
      if (!apply(Mount{rule[0]}, Right{rule[1]}, rule + 2)) return "hide a folder";
    }
    for (std::size_t word = 0; word + 1 < words_.temporary.size(); word += 2) {
      if (!replace(words_.temporary[word], words_.temporary[word + 1])) {
        return "mount a temporary folder";
      }
    }
    if (!landlock_.allow_listing(view_.root()) || !view_.enter()) return "enter its mounts";
    scatter_process_ids();
    // The large layer comes last, since the kernel copies all earlier ones for each new one.
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 || !landlock_.enforce() ||
        (listed_.is_open() && !listed_.enforce())) {
      return "use Landlock";
    }
    return forbid_keys() ? nullptr : "use seccomp";
  }

 private:
  /// Both layers must allow a file. So the shared one gets the rules of all programs, and this
  /// program's own layer keeps it from those of the others.
  [[nodiscard]] bool allow(const net::Fd& file, Right right) const {
    if (right == Right::read_listed) return listed_.is_open() && landlock_.allow(file, right);
    return landlock_.allow(file, right) && (!listed_.is_open() || listed_.allow(file, right));
  }

  [[nodiscard]] bool add(const net::Fd& mount, char* path, Right right) const {
    return view_.attach(mount, path) && allow(mount, right);
  }

  /// Applies one rule. False only where a path that must be hidden would show. A path that has gone
  /// since the node listed it, or cannot be mounted, stays out of reach.
  [[nodiscard]] bool apply(Mount mount, Right right, char* path) const {
    const net::Fd file = find_beneath(host_, path);
    if (!file || !still_applies(right, file)) return true;
    if (mount == Mount::closed || mount == Mount::listed) {
      return view_.cover(path, mount == Mount::listed) || errno == ENOENT || errno == ENOTDIR ||
             errno == EINVAL || errno == ELOOP;
    }
    if (mount == Mount::none || view_.attach(copy_mounts(file, mount == Mount::writable), path)) {
      static_cast<void>(allow(file, right));
    }
    return true;
  }

  [[nodiscard]] bool replace(char* path, const char* folder) const {
    const net::Fd hosts = find_beneath(view_.root(), path);
    if (!hosts) return true;
    Path moved = moved_path(path, "");
    const net::Fd own = copy_mounts(find_beneath(host_, folder), true);
    if (!view_.attach(copy_mounts(hosts, true), moved.data()) || !add(own, path, Right::write))
      return false;
    link_entries(hosts, path, own);
    // What lies in a closed folder has no link, and keeps its real path. Only what may be read as a
    // whole can be mounted here.
    const std::size_t size = std::strlen(path);
    return std::ranges::all_of(words_.rules, [&](char* rule) {
      const Mount kind{rule[0]};
      const Right right{rule[1]};
      const bool is_inside = std::strncmp(rule + 2, path, size) == 0 && rule[2 + size] == '/';
      const bool is_safe =
          kind == Mount::closed || kind == Mount::writable ||
          (kind == Mount::read_only && right != Right::none && right != Right::read_listed);
      return !is_inside || !is_safe || apply(kind, right, rule + 2);
    });
  }

  /// Fills `own` with symbolic links to the public entries of the host's temporary folder.
  void link_entries(const net::Fd& hosts, const char* path, const net::Fd& own) const {
    for_each_name(own, [&](const char* name) {
      Path target{};
      if (::readlinkat(own.get(), name, target.data(), target.size() - 1) < 0) return;
      if (target == moved_path(path, name) && !find_beneath(hosts, name))
        ::unlinkat(own.get(), name, 0);
    });
    const net::Fd real = find_beneath(host_, path);
    for_each_name(hosts, [&](const char* name) {
      if (!is_public(find_beneath(real, name))) return;
      // The user may have taken the name.
      [[maybe_unused]] const int ignored =
          ::symlinkat(moved_path(path, name).data(), own.get(), name);
    });
  }

  const ConfinementWords& words_;
  net::Fd host_{::open("/", O_PATH | O_CLOEXEC)};
  Landlock landlock_;
  Landlock listed_;
  MountView view_;
};

}  // namespace

const char* confine(const ConfinementWords& words, net::Fd listed_files) {
  return Confiner(words, std::move(listed_files)).run();
}

}  // namespace tuned::runtime
