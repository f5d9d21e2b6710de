// Syncing files to disk, and detecting a full disk. Classify failures with errno_of().
#pragma once

#include <filesystem>
#include <vector>

namespace tuned {

/// Syncs these files and folders to disk, skipping any that are missing. One call for many paths is
/// far quicker than many calls.
void flush(const std::vector<std::filesystem::path>& paths);
/// The same for a folder and all that is below it.
void flush_tree(const std::filesystem::path& folder);

/// Whether the folder's file system has next to nothing left, so that what was written there just
/// now may be cut short. False where the folder is missing.
[[nodiscard]] bool is_full(const std::filesystem::path& folder);
/// Throws a FileError of ENOSPC where it is full.
void require_space(const std::filesystem::path& folder);

}  // namespace tuned
