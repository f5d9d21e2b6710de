#pragma once

#include <filesystem>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

/// Writes trials.csv and best.json in `dir` anew, from the record.
void write_summary(Record& record, const proto::Identity& identity,
                   const std::filesystem::path& dir);

}  // namespace tuned::tune::detail
