// What a confined program finds at a path, and what it may do there.
#pragma once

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
  /// A new folder in memory, with links to the host's entries, which are moved. They cannot
  /// stay inside it, where its Right would hold for them too. These rules come last.
  temporary = 't',
  shared_memory = 'm',  ///< The same, with the folder that all programs of its user have there.
};

/// Holds for all beneath the path too, and no rule can take it away there.
enum class Right : char {
  none = '-',
  read_if_public = 'p',  ///< As `read`, where the path's own mode still lets anyone.
  read = 'r',
  write = 'w',
  all = 'a',  ///< Also to connect to sockets that other programs have made.
};

struct PathRule {
  std::string path;  ///< Absolute, and through no symbolic link.
  Mount mount = Mount::none;
  Right right = Right::none;

  bool operator==(const PathRule& other) const = default;
};

}  // namespace tuned::runtime
