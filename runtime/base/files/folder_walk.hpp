// For folders that workers change meanwhile. Nothing here follows a symbolic link, or throws.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tuned {

/// Visits all that is below `root`, and on its file system. Paths are relative to `root`. With
/// `owner`, only what that Unix id owns, in its own folders.
void walk_folder(const std::filesystem::path& root,
                 const std::function<void(const std::string& path, const struct stat&)>& visit,
                 std::optional<uid_t> owner = std::nullopt);

/// Removes `path`, which walk_folder() gave. A folder is removed with its contents.
void remove_file_below(const std::filesystem::path& root, const std::filesystem::path& path);

}  // namespace tuned
