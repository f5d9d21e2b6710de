// Logs lie beside a search file and are shipped with it, but no trial's value depends on them.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

#include "runtime/extension/shipped_files.hpp"

namespace tuned::tune::detail {

/// Whether nohup or a batch system gives that name to a job's output.
[[nodiscard]] bool is_job_output(const std::filesystem::path& name);

/// The names of those `files` that are this process's own output, a batch job's, or are named like
/// a log. One of the last is taken for data where `references` or a shipped script names it.
[[nodiscard]] std::vector<std::filesystem::path> logs_among(const runtime::NamedPaths& files,
                                                            std::string_view references);

}  // namespace tuned::tune::detail
