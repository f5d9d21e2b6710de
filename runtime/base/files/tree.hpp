// For folders that others may change meanwhile. Only what takes a path follows a symbolic link.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "net/fd.hpp"

namespace tuned {

/// Whether this errno says that nothing of the wanted kind has that name.
[[nodiscard]] bool is_absent(int error);
/// None where `name` is not a real folder. Throws Error.
[[nodiscard]] net::Fd enter(int folder, const std::string& name);
/// Sorted. Throws Error.
[[nodiscard]] std::vector<std::string> names_in(int folder);
/// For a folder that may vanish meanwhile: what could be listed of it, with no error.
[[nodiscard]] std::vector<std::filesystem::directory_entry> entries_of(
    const std::filesystem::path& folder, std::size_t limit = SIZE_MAX);
/// False also where it cannot be looked at.
[[nodiscard]] bool is_there(const std::filesystem::path& path);

// These two follow no symbolic link, and do not throw.
/// Visits all that is below `root`, and on its file system. Paths are relative to `root`. With
/// `owner`, only what that Unix id owns, in its own folders.
void walk_folder(const std::filesystem::path& root,
                 const std::function<void(const std::string& path, const struct stat&)>& visit,
                 std::optional<uid_t> owner = std::nullopt);

/// Removes `path`, which walk_folder() gave. A folder is removed with its contents.
void remove_file_below(const std::filesystem::path& root, const std::filesystem::path& path);

}  // namespace tuned
