// Opens experiment.db in the way that its file system allows. All throw.
#pragma once

#include <filesystem>

#include "runtime/base/database.hpp"

namespace tuned::tune::detail {

[[nodiscard]] std::filesystem::path write_ahead_log_in(const std::filesystem::path& dir);
[[nodiscard]] bool has_write_ahead_log(const std::filesystem::path& dir);

/// For the holder of the folder's lock.
[[nodiscard]] runtime::Database open_record_to_write(const std::filesystem::path& dir);
/// The record as it is now, whatever a run on any host writes later. The folder stays as it is.
[[nodiscard]] runtime::Database open_record_to_read(const std::filesystem::path& dir);

}  // namespace tuned::tune::detail
