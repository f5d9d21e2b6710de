#pragma once

#include <fcntl.h>

#include <filesystem>

namespace tuned {

/// Removes `name` in the open folder `parent`, with all that it holds, and says whether it is gone.
/// Safe for root in a tree that a worker is changing: it follows no link at `name` or below it,
/// enters nothing that is mounted inside, and no nesting is too deep. Needs the C library alone.
bool remove_tree(int parent, const char* name);

inline bool try_remove_tree(const std::filesystem::path& path) {
  return remove_tree(AT_FDCWD, path.c_str());
}

}  // namespace tuned
