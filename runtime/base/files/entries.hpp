#pragma once

#include <filesystem>
#include <system_error>
#include <vector>

namespace tuned::runtime {

/// For a folder that may vanish meanwhile: what could be listed of it, with no error.
[[nodiscard]] inline std::vector<std::filesystem::path> entries_of(
    const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code gone;
  for (std::filesystem::directory_iterator entry(folder, gone); entry != end(entry);
       entry.increment(gone)) {
    entries.push_back(entry->path());
  }
  return entries;
}

}  // namespace tuned::runtime
