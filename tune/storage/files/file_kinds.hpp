// What a file or folder is to a program, as far as its name and content tell.
#pragma once

#include <filesystem>

namespace tuned::tune::detail {

/// By its name alone: a script, a header or a library.
[[nodiscard]] bool is_named_like_code(const std::filesystem::path& file);
/// A regular file that is named so, or is a program.
[[nodiscard]] bool is_code(const std::filesystem::path& file);
/// As base.yaml is, and results.json is not.
[[nodiscard]] bool is_named_like_settings(const std::filesystem::path& file);
/// Python's or conda's.
[[nodiscard]] bool is_an_environment(const std::filesystem::path& folder);

}  // namespace tuned::tune::detail
