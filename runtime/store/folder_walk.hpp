// Folders in which workers write meanwhile. Nothing here follows a symbolic link, or throws.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <string>

namespace tuned::runtime::store {

/// Visits all that is below `root`, and on its file system. Paths are relative to `root`.
void walk_folder(const std::filesystem::path& root,
                 const std::function<void(const std::string& path, const struct stat&)>& visit);

/// `path` is from such a walk.
void remove_file_below(const std::filesystem::path& root, const std::filesystem::path& path);

}  // namespace tuned::runtime::store
