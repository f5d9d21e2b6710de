#pragma once

#include "tune/config/search_file.hpp"

namespace tuned::cli {

/// Prints the files that would be shipped and the first commands, and starts nothing.
void print_plan(const config::Search& search, bool json);

/// The command of that trial's first run, as it would be typed in the search file's folder.
[[nodiscard]] Words command_of(const config::Search& search, int trial_id,
                               const tune::Params& params);

/// Warnings about shipped files that are too large to copy. Throws where all are too large to ship.
[[nodiscard]] std::vector<std::string> check_sizes(const config::Search& search);

}  // namespace tuned::cli
