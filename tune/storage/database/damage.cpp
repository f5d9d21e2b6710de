#include "tune/storage/database/damage.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <tuned/error.hpp>

#include "runtime/base/database.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/files/file_system.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;
using runtime::Database;
using runtime::DatabaseHeader;

/// One of a trial's files that shows an iteration after `last`.
std::optional<fs::path> find_later_iteration(const fs::path& trial, int last) {
  std::error_code missing;
  for (const fs::path& entry : fs::directory_iterator(trial, missing)) {
    if (checkpoint_iteration(entry.filename().native()) > last) return entry;
  }
  const fs::path table = trial / "result.json";
  if (!fs::is_regular_file(table, missing)) return std::nullopt;
  std::ifstream rows(table);
  const auto count = std::count(std::istreambuf_iterator<char>(rows), {}, '\n');
  return count > last ? std::optional(table) : std::nullopt;
}

/// Only an uploaded record has a rollback journal in place of a write-ahead log.
bool is_uploaded_copy(const fs::path& dir) {
  const auto header = DatabaseHeader::parse(read_part(dir / record_name, 0, DatabaseHeader::size));
  return header && header->has_rollback_journal;
}

}  // namespace

void refuse_damaged(const fs::path& dir, std::string_view damage) {
  throw Error(ErrorCode::failed,
              fmt::format("the record {} is damaged: {}. Nothing was changed. Put a whole copy of "
                          "it back, or choose another name for a new experiment.",
                          (dir / record_name).native(), damage));
}

void check_record_size(const fs::path& dir) {
  const fs::path file = dir / record_name;
  refresh_attributes(file);
  const std::string start = read_part(file, 0, DatabaseHeader::size);
  const auto header = DatabaseHeader::parse(start);
  if (!header) {
    // Without results beside it, it is a new record or another program's file.
    if (!fs::exists(dir / "trials.csv") && trial_dirs_from(dir, 0).empty()) return;
    refuse_damaged(dir, start.empty() ? "it is empty, though the folder holds trials' files"
                                      : "its header is cut short or overwritten");
  }
  const std::uintmax_t page_bytes = header->page_bytes;
  const std::uintmax_t size = fs::file_size(file);
  if (page_bytes == 0 || size % page_bytes == 0) return;
  refuse_damaged(dir, fmt::format("it is truncated, and lacks at least its last {} bytes",
                                  page_bytes - size % page_bytes));
}

std::vector<fs::path> trial_dirs_from(const fs::path& dir, int first_id) {
  std::vector<fs::path> found;
  std::error_code none;
  for (const fs::path& folder : fs::directory_iterator(dir / "trials", none)) {
    const std::string name = folder.filename();
    int id = -1;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id >= first_id && folder == trial_dir(dir, id)) found.push_back(folder);
  }
  return found;
}

// Each of these is written only after the record has committed what it shows.
std::optional<fs::path> find_unrecorded_work(const fs::path& dir, Database& record) {
  const bool is_blank = record.number("SELECT count(*) FROM sqlite_master") == 0;
  const auto count = is_blank ? 0 : record.number("SELECT count(*) FROM trials");
  const std::vector<fs::path> unknown = trial_dirs_from(dir, static_cast<int>(count));
  if (!unknown.empty()) return std::ranges::min(unknown);
  if (is_blank) return std::nullopt;
  auto unfinished = record.query(
      "SELECT id, max(newest_checkpoint, "
      "coalesce((SELECT max(iteration) FROM reports WHERE trial = id), 0), "
      "coalesce((SELECT max(iteration) FROM dropped_reports WHERE trial = id), 0)) "
      "FROM trials WHERE state IN ('pending', 'running', 'paused')");
  while (unfinished.next()) {
    auto file = find_later_iteration(trial_dir(dir, unfinished.count(0)), unfinished.count(1));
    if (file) return file;
  }
  return std::nullopt;
}

void check_lag_without_log(const fs::path& dir, const fs::path& work) {
  if (is_uploaded_copy(dir)) return;
  throw Error(ErrorCode::failed,
              fmt::format("the record {0} is damaged: it knows nothing of {1}, and its write-ahead "
                          "log {2}-wal, which has a killed run's newest results, is missing. "
                          "Nothing was changed. Copy that file here too. If it is lost, make an "
                          "empty one: the next run then moves what the record lacks to "
                          "unrecorded/, and runs it again.",
                          (dir / record_name).native(), work.lexically_relative(dir).native(),
                          record_name));
}

}  // namespace tuned::tune::detail
