// The part of Record that makes the file and its tables, upgrades them, or tells whether it can be
// read.
#include <fmt/format.h>

#include <algorithm>
#include <tuned/error.hpp>
#include <utility>

#include "runtime/base/database.hpp"
#include "runtime/base/files/files.hpp"
#include "tune/proto/layout.hpp"
#include "tune/storage/database/damage.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/database/record_file.hpp"
#include "tune/storage/files/directory_lock.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::int64_t application_id = 0x74756e65;  // "tune"

constexpr const char* record_schema = R"(
CREATE TABLE experiment (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE space (name TEXT PRIMARY KEY, domain TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE shared_data (position INTEGER PRIMARY KEY, hash TEXT NOT NULL);
CREATE TABLE code (
  version TEXT NOT NULL,
  kind TEXT NOT NULL,
  name TEXT NOT NULL,
  content TEXT NOT NULL,
  PRIMARY KEY (version, kind, name)
) WITHOUT ROWID;
CREATE TABLE trials (
  id INTEGER PRIMARY KEY,
  state TEXT NOT NULL,
  params TEXT NOT NULL,
  iteration INTEGER NOT NULL DEFAULT 0,
  metrics TEXT NOT NULL DEFAULT '{}',
  attempts INTEGER NOT NULL DEFAULT 0,
  failures INTEGER NOT NULL DEFAULT 0,
  node TEXT NOT NULL DEFAULT '',
  error TEXT NOT NULL DEFAULT '',
  newest_checkpoint INTEGER NOT NULL DEFAULT 0,
  has_scored_checkpoint INTEGER NOT NULL DEFAULT 0,
  synced INTEGER NOT NULL DEFAULT 0,
  cloned_from INTEGER,
  code TEXT NOT NULL DEFAULT '',
  cut_short INTEGER NOT NULL DEFAULT 0,
  revision INTEGER NOT NULL DEFAULT 0,
  rerun_of INTEGER,
  retries INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  version TEXT NOT NULL,
  is_current INTEGER NOT NULL,
  earlier_best INTEGER
);
CREATE TABLE starts (sequence INTEGER PRIMARY KEY, trial INTEGER NOT NULL);
CREATE TABLE reports (
  sequence INTEGER PRIMARY KEY,
  trial INTEGER NOT NULL,
  iteration INTEGER NOT NULL,
  metrics TEXT NOT NULL,
  seconds REAL NOT NULL,
  timestamp REAL NOT NULL,
  UNIQUE (trial, iteration)
);
CREATE TABLE dropped_reports (
  sequence INTEGER PRIMARY KEY,
  trial INTEGER NOT NULL,
  iteration INTEGER NOT NULL,
  metrics TEXT NOT NULL,
  seconds REAL NOT NULL,
  timestamp REAL NOT NULL,
  UNIQUE (trial, iteration)
);
CREATE TABLE ends (sequence INTEGER PRIMARY KEY, trial INTEGER NOT NULL);
)";

// Format 1 ranked all trials together, so they make one revision, whose code is the newest trial's.
// It did not store why a trial was stopped. A scheduler's mark is that another trial was better at
// that iteration and went on, which cannot have happened to one that reached a target.
constexpr const char* from_format_1 = R"(
BEGIN IMMEDIATE;
ALTER TABLE trials ADD COLUMN cut_short INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN revision INTEGER NOT NULL DEFAULT 0;
ALTER TABLE trials ADD COLUMN rerun_of INTEGER;
ALTER TABLE trials ADD COLUMN retries INTEGER NOT NULL DEFAULT 0;
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  version TEXT NOT NULL,
  is_current INTEGER NOT NULL,
  earlier_best INTEGER
);
INSERT INTO revisions
  SELECT 0, substr(code, -12), 1, NULL FROM trials WHERE code != '' ORDER BY id DESC LIMIT 1;
WITH costs AS (
  SELECT trial, iteration, iteration = max(iteration) OVER (PARTITION BY trial) AS is_last,
    metric.value * (SELECT iif(value = 'max', -1, 1) FROM experiment WHERE key = 'mode') AS cost
  FROM reports, json_each(reports.metrics) AS metric
  WHERE metric.key = (SELECT value FROM experiment WHERE key = 'metric')
    AND metric.type IN ('real', 'integer')
    AND EXISTS (SELECT 1 FROM trials WHERE state = 'stopped')
), leaders AS (
  SELECT iteration, min(cost) AS cost FROM costs WHERE NOT is_last GROUP BY iteration
)
UPDATE trials SET cut_short = 1 WHERE state = 'stopped' AND id IN (
  SELECT trial FROM costs JOIN leaders USING (iteration)
  WHERE is_last AND leaders.cost < costs.cost);
PRAGMA user_version = 2;
COMMIT;
)";

/// Migrates a record that has `format`, in one transaction.
void upgrade_record(Database& database, std::int64_t format) {
  if (format == 1) database.run_script(from_format_1);
}

/// Lets a record that has `format` be read like a current one, and leaves its file as it is.
void view_as_current(Database& database, std::int64_t format) {
  if (format != 1) return;
  // SQLite keeps it in memory, and what outgrows that in a nameless file.
  Database copy("");
  database.copy_to(copy);
  upgrade_record(copy, format);
  database = std::move(copy);
}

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
                    application_id, record_format, record_schema);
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
  database_.run_script(record_schema);
}

Record Record::beside_writer(const std::filesystem::path& dir) {
  return Record(open_record_to_read(dir));
}

}  // namespace tuned::tune::detail
