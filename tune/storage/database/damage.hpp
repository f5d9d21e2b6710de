// Detects a damaged record, with which a run must not go on.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/base/database.hpp"

namespace tuned::tune::detail {

/// Throws the Error that names the damage to the record in `dir`.
[[noreturn]] void refuse_damaged(const std::filesystem::path& dir, std::string_view damage);

/// Throws where the file has been emptied, cut short or overwritten.
void check_record_size(const std::filesystem::path& dir);

/// The trials' folders from `first_id` on.
[[nodiscard]] std::vector<std::filesystem::path> trial_dirs_from(const std::filesystem::path& dir,
                                                                 int first_id);

/// A trial's folder, checkpoint or table that shows more than the record knows.
[[nodiscard]] std::optional<std::filesystem::path> find_unrecorded_work(
    const std::filesystem::path& dir, runtime::Database& record);

/// For a record that lacks `work` and has no write-ahead log. A power cut only shortens that log,
/// so this throws, except for an uploaded record: trials' files are uploaded before it.
void check_lag_without_log(const std::filesystem::path& dir, const std::filesystem::path& work);

}  // namespace tuned::tune::detail
