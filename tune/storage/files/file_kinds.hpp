// What a file or folder is to a program, as far as its name and content tell.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "runtime/extension/shipped_files.hpp"

namespace tuned::tune::detail {

/// By its name alone: a script, a header or a library.
[[nodiscard]] bool is_named_like_code(const std::filesystem::path& file);
/// A regular file that is named so, or is a program.
[[nodiscard]] bool is_code(const std::filesystem::path& file);
/// As base.yaml is, and results.json is not.
[[nodiscard]] bool is_named_like_settings(const std::filesystem::path& file);
/// Python's or conda's.
[[nodiscard]] bool is_an_environment(const std::filesystem::path& folder);

// Logs lie beside a search file and are shipped with it, but no trial's value depends on them.

/// Whether nohup or a batch system gives that name to a job's output.
[[nodiscard]] bool is_job_output(const std::filesystem::path& name);

/// The names of those `files` that are this process's own output, a batch job's, or are named like
/// a log. One of the last is taken for data where `references` or a shipped script names it.
[[nodiscard]] std::vector<std::filesystem::path> logs_among(const runtime::NamedPaths& files,
                                                            std::string_view references);

}  // namespace tuned::tune::detail
