// The folders of a nest above the working directory. Few trials touch them, so each has a fixed
// time as its mark, and one stat() shows that it need not be listed.
#pragma once

#include <filesystem>

namespace tuned::tune::detail {

/// Makes them and the working directory where they are missing. They must hold no output.
void make_parent_folders(const std::filesystem::path& nest);
/// The first folder from the top whose mark is gone, or else the working directory, as its path in
/// the nest. All that the trial has made lies in it.
[[nodiscard]] std::filesystem::path highest_touched(const std::filesystem::path& nest);
[[nodiscard]] bool is_untouched(const std::filesystem::path& folder);
void mark_untouched(const std::filesystem::path& folder);

}  // namespace tuned::tune::detail
