#pragma once

#include <filesystem>

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// Prints the files that would be shipped and the first commands, and starts nothing.
void print_plan(const config::Search& search, bool json);

/// What is shipped. Call it in the search file's folder. Throws where that is too much.
[[nodiscard]] std::vector<runtime::ShippedFile> files_of(const config::Search& search);

/// The command of that trial's first run, as it would be typed in the search file's folder.
[[nodiscard]] Words command_of(const config::Search& search, int trial_id,
                               const tune::Params& params);

/// Warnings about shipped files that are too large to copy. Throws where all are too large to ship.
[[nodiscard]] std::vector<std::string> check_sizes(const config::Search& search);

/// Prints what a trial would take from a saved log of the command, or from a `metrics_file` where
/// the search has that key. Gives the exit status, and throws what would stop the search.
[[nodiscard]] int preview_log(const config::Search& search, const std::filesystem::path& log,
                              bool json);

}  // namespace tuned::cli
