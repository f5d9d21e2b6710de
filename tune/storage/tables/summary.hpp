#pragma once

#include <filesystem>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

/// Writes trials.csv and best.json in `destination` anew, for the experiment in `dir`.
void write_summary(Record& record, const proto::Identity& identity,
                   const std::filesystem::path& dir, const std::filesystem::path& destination);

}  // namespace tuned::tune::detail
