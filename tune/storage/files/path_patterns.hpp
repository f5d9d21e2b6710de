#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tuned::tune::detail {

/// Whether one of `patterns` matches the relative `path`, or a folder on the way to it. As in
/// .gitignore: one with no slash inside matches a name at any depth, one that ends in a slash only
/// folders, and `**` any number of folders.
[[nodiscard]] bool matches_path(const std::vector<std::string>& patterns,
                                const std::filesystem::path& path, bool is_folder);

}  // namespace tuned::tune::detail
