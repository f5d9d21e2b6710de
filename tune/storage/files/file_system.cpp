#include "tune/storage/files/file_system.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>

#include "net/fd.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::uint32_t zfs_magic = 0x2fc12fc1;
constexpr std::uint32_t bcachefs_magic = 0xca451a4e;
/// Any other is treated as shared, which is safe everywhere.
constexpr std::array<std::uint32_t, 9> local_types{
    EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
    RAMFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, zfs_magic,         bcachefs_magic};

}  // namespace

bool is_local_disk(const std::filesystem::path& folder) {
  const net::Fd fd(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  struct statfs status {};
  if (::fstatfs(fd.get(), &status) != 0) return false;
  struct flock probe {};
  probe.l_type = F_RDLCK;
  probe.l_start = 1;  // DirectoryLock has byte 0.
  return std::ranges::count(local_types, static_cast<std::uint32_t>(status.f_type)) > 0 &&
         ::fcntl(fd.get(), F_SETLK, &probe) == 0;
}

bool refresh_attributes(const std::filesystem::path& file) {
  struct statx status {};
  return ::statx(AT_FDCWD, file.c_str(), AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) == 0;
}

std::string boot_id() {
  std::string id;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
  return id;
}

}  // namespace tuned::tune::detail
