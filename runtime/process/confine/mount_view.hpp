// Needs the C library alone. A function that returns false or an empty Fd has set errno.
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include <string_view>

#include "net/fd.hpp"

namespace tuned::runtime {

/// Builds the mounts that a confined program sees, in a mount namespace of its own. Until enter(),
/// this process's own paths still lead to the host's files.
class MountView {
 public:
  /// Starts from a read-only copy of the host's mounts, under a root like those of cover(). Mounts
  /// that the host adds later do not show.
  [[nodiscard]] bool open();
  [[nodiscard]] const net::Fd& root() const { return root_; }

  /// Mounts at `path`, where that exists or lies in a cover or in a mount that can be written.
  /// `path` is changed only while the call lasts.
  [[nodiscard]] bool attach(const net::Fd& mount, char* path) const;
  /// Mounts a read-only folder at `path`, which holds only what is attached beneath it later.
  /// Over a file it mounts one that cannot be read.
  [[nodiscard]] bool cover(char* path, bool can_be_listed) const;
  /// Makes the view this process's root.
  [[nodiscard]] bool enter() const;

 private:
  net::Fd root_;
  net::Fd mount_points_;  ///< A tmpfs with every mount point. cover() mounts its folders.
};

/// Opens an absolute path beneath `root` with O_PATH. Only its last part may be a symbolic link,
/// which is not followed.
[[nodiscard]] net::Fd find_beneath(const net::Fd& root, const char* path);
/// A mount of `file`, with all mounts beneath it, that is not yet attached.
[[nodiscard]] net::Fd copy_mounts(const net::Fd& file, bool is_writable);
/// A new file system that is not yet attached.
[[nodiscard]] net::Fd new_mount(const char* type, const char* option = nullptr,
                                const char* value = nullptr);

/// Gives `visit` each name in `folder`, which may be opened with O_PATH.
template <class Visit>
void for_each_name(const net::Fd& folder, const Visit& visit) {
  DIR* const entries = ::fdopendir(::openat(folder.get(), ".", O_RDONLY | O_CLOEXEC));
  if (entries == nullptr) return;
  while (const dirent* entry = ::readdir(entries)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(name.data());
  }
  ::closedir(entries);
}

}  // namespace tuned::runtime
