#pragma once

#include <filesystem>

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// Prints what a trial would take from a saved log of the command, or from a `metrics_file` where
/// the search has that key. Gives the exit status, and throws what would stop the search.
[[nodiscard]] int preview_log(const config::Search& search, const std::filesystem::path& log,
                              bool json);

}  // namespace tuned::cli
