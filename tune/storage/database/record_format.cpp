// The part of Record that makes the file, or tells whether it can be read.
#include <fmt/format.h>

#include <algorithm>
#include <tuned/error.hpp>

#include "runtime/base/database.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/damage.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/database/record_file.hpp"
#include "tune/storage/database/schema.hpp"
#include "tune/storage/files/directory_lock.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::int64_t application_id = 0x74756e65;  // "tune"

[[noreturn]] void refuse_foreign(const std::filesystem::path& file) {
  throw Error(ErrorCode::already_exists,
              fmt::format("{} is not the record of an experiment, and is left as it is. Choose "
                          "another name or storage.",
                          file.native()));
}

void check_format(const std::filesystem::path& file, std::int64_t owner, std::int64_t format) {
  if (owner != application_id) refuse_foreign(file);
  if (format <= record_format) return;
  throw Error(
      ErrorCode::invalid_argument,
      fmt::format("{} has format {}, but this release of tuned reads up to format {}. It is "
                  "left as it is: use a newer release, or another name.",
                  file.native(), format, record_format));
}

void check_header(const std::filesystem::path& file) {
  const std::string start = read_part(file, 0, runtime::DatabaseHeader::size);
  if (start.empty()) return;
  const auto header = runtime::DatabaseHeader::parse(start);
  if (!header || start.size() < runtime::DatabaseHeader::size) refuse_foreign(file);
  // The header of a young record is still in its write-ahead log.
  if (header->application_id != 0) check_format(file, header->application_id, header->user_version);
}

/// Whether it has no tables yet. Throws for what this release cannot read.
bool check_is_blank(Database& database, const std::filesystem::path& file) {
  if (database.number("SELECT count(*) FROM sqlite_master") == 0) return true;
  check_format(file, database.number("PRAGMA application_id"),
               database.number("PRAGMA user_version"));
  return false;
}

/// SQLite has no checksums, so bytes that have changed within a row show only in its values.
void check_contents(Database& database, const std::filesystem::path& dir) {
  if (check_is_blank(database, dir / record_name)) return;
  database.check_pages();
  auto garbled = database.query(
      "SELECT id FROM trials WHERE NOT (json_valid(params) AND json_valid(metrics)) "
      "UNION ALL SELECT trial FROM reports WHERE NOT json_valid(metrics)");
  if (!garbled.next()) return;
  refuse_damaged(dir, fmt::format("the values of trial {} are corrupt", garbled.integer(0)));
}

[[noreturn]] void refuse_corrupt(const std::filesystem::path& dir, const Database::Damaged& fault) {
  refuse_damaged(dir, fmt::format("pages are corrupt or cut off ({})", fault.finding()));
}

/// Checks the record before a writer opens it, so that a refusal changes nothing. Returns whether
/// the record lags behind its folder, as it may after a power cut or in a mirror.
bool inspect_for_writing(const std::filesystem::path& dir) try {
  const std::filesystem::path file = dir / record_name;
  const bool has_log = has_write_ahead_log(dir);
  check_record_size(dir);
  check_header(file);
  if (read_part(file, 0, 1).empty()) return false;
  Database database(file, ReadOnly{}, runtime::Locking::none);
  check_contents(database, dir);
  const std::optional<std::filesystem::path> work = find_unrecorded_work(dir, database);
  if (work && !has_log) check_lag_without_log(dir, *work);
  return work.has_value();
} catch (const Database::Damaged& fault) {
  refuse_corrupt(dir, fault);
}

Database open_checked_to_read(const std::filesystem::path& dir) try {
  // Skip checks while a run is live: it has made them, and its files are ahead of a reader's view.
  const auto is_at_rest = [&dir] { return !DirectoryLock::is_held(dir); };
  const bool was_at_rest = is_at_rest();
  if (was_at_rest) check_record_size(dir);
  check_header(dir / record_name);
  const bool had_log = has_write_ahead_log(dir);
  Database database = open_record_to_read(dir);
  if (!was_at_rest) return database;
  check_contents(database, dir);
  if (had_log) return database;
  if (const auto work = find_unrecorded_work(dir, database); work && is_at_rest()) {
    check_lag_without_log(dir, *work);
  }
  return database;
} catch (const Database::Damaged& fault) {
  refuse_corrupt(dir, fault);
}

}  // namespace

Record::Record(const std::filesystem::path& dir) : Record(dir, inspect_for_writing(dir)) {}

Record::Record(const std::filesystem::path& dir, bool lags_behind_folder)
    : database_(open_record_to_write(dir)) {
  // Until the folder is repaired, the write-ahead log shows that the lag is no damage.
  keep_log(lags_behind_folder);
  if (check_is_blank(database_, dir / record_name)) {
    database_.run_script("PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL");
    // So that no power cut leaves an empty record beside trials' files. The rest need not wait.
    database_.sync_file();
    const std::string script =
        fmt::format("BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {}; {} COMMIT",
                    application_id, record_format, record_schema());
    database_.run_script(script.c_str());
  } else {
    database_.run_script("PRAGMA journal_mode = WAL");  // An uploaded copy has no such log.
    upgrade_record(database_, database_.number("PRAGMA user_version"));
  }
  database_.run_script("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000");
  last_sequence_ = std::max({database_.number("SELECT max(sequence) FROM starts"),
                             database_.number("SELECT max(sequence) FROM reports"),
                             database_.number("SELECT max(sequence) FROM dropped_reports"),
                             database_.number("SELECT max(sequence) FROM ends")});
  if (lags_behind_folder) database_.change("DELETE FROM experiment WHERE key = 'closed_in_boot'");
}

Record::Record(const std::filesystem::path& dir, ReadOnly /*read_only*/)
    : database_(open_checked_to_read(dir)) {
  if (!check_is_blank(database_, dir / record_name)) {
    view_as_current(database_, database_.number("PRAGMA user_version"));
    return;
  }
  // A run that was cut short in its first moments has recorded nothing.
  database_ = Database(":memory:");
  database_.run_script(record_schema());
}

Record Record::beside_writer(const std::filesystem::path& dir) {
  return Record(open_record_to_read(dir));
}

std::string Record::lineage() {
  auto rows = database_.query("SELECT value FROM experiment WHERE key = 'lineage'");
  return rows.next() ? rows.text(0) : "";
}

void Record::set_lineage(const std::string& text) {
  database_.change("INSERT OR REPLACE INTO experiment VALUES ('lineage', ?)", text);
}

}  // namespace tuned::tune::detail
