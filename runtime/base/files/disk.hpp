// What makes files outlast a power cut, and a full disk. All throw std::system_error.
#pragma once

#include <filesystem>
#include <vector>

namespace tuned::tune::detail {

/// Returns once the disk has these files' contents and these folders' names. It passes over what is
/// missing. One call for many is far quicker than many calls.
void flush(const std::vector<std::filesystem::path>& paths);
/// The same for a folder and all that is below it.
void flush_tree(const std::filesystem::path& folder);

/// Throws ENOSPC where the folder's file system has next to nothing left, so that what was written
/// there just now may be cut short.
void require_space(const std::filesystem::path& folder);

}  // namespace tuned::tune::detail
