#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tuned::testing {

/// All that `folder` holds, but for the folders directly in it, such as one for each user.
inline std::vector<std::string> below_users(const std::filesystem::path& folder) {
  std::vector<std::string> found;
  std::error_code gone;
  std::filesystem::recursive_directory_iterator entry(folder, gone);
  for (; entry != end(entry); entry.increment(gone)) {
    if (entry.depth() > 0 || !entry->is_directory(gone)) found.push_back(entry->path());
  }
  return found;
}

}  // namespace tuned::testing
