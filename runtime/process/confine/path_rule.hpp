// What a confined program finds at a path, and what it may do there.
#pragma once

#include <sys/types.h>

#include <string>

namespace tuned::runtime {

/// Holds the host's temporary folders, at their own paths beneath it.
inline constexpr const char* moved_folders = "/.host";

/// The program's mounts start as a read-only copy of the host's. As a letter, for the launcher.
enum class Mount : char {
  none = '-',
  closed = 'c',     ///< A folder that holds only what later rules mount, and cannot be listed.
  listed = 'l',     ///< The same, but it can be listed.
  read_only = 'r',  ///< The host's file or folder, inside one of the above.
  writable = 'w',
};

/// An access right. It holds for all beneath the path too, and no rule can take it away there.
enum class Right : char {
  none = '-',
  read_public_file = 'f',  ///< As `read`, while it is still a world-readable file.
  read_public_tree = 'p',  ///< Likewise for a folder.
  read_listed = 'l',       ///< The same, but only for what Confinement::listed_files allows too.
  read = 'r',
  write = 'w',
  all = 'a',  ///< Also to connect to sockets that other programs have made.
};

struct PathRule {
  std::string path;  ///< Absolute, and through no symbolic link.
  Mount mount = Mount::none;
  Right right = Right::none;
  ino_t inode = 0;  ///< With Right::read_public_file: shows when the file has been replaced.

  bool operator==(const PathRule& other) const = default;
};

/// A folder of the program's own at `path`, with links to the host's entries, which are moved. They
/// cannot stay inside it, where the right to write would hold for them too.
struct TemporaryMount {
  std::string path;
  std::string folder;
};

}  // namespace tuned::runtime
