#pragma once

#include <filesystem>

#include "tune/storage/database/record.hpp"

namespace tuned::tune::detail {

/// Makes an experiment's folder agree with its record, after a run that may have been cut short.
/// The trials and checkpoints that the record has lost go to `unrecorded/`. Throws.
void repair(Record& record, const std::filesystem::path& dir);

}  // namespace tuned::tune::detail
