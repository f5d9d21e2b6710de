#pragma once

#include <filesystem>

namespace tuned::tune::detail {

class Record;

/// Writes the report of the experiment in `dir` to `file`. Storage is handed it by tune::run.
using WriteReport = void (*)(Record& record, const std::filesystem::path& dir,
                             const std::filesystem::path& file);

}  // namespace tuned::tune::detail
