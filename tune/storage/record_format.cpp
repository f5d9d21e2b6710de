// The part of Record that makes the file, or tells whether it can be read.
#include <fmt/format.h>

#include <algorithm>
#include <tuned/error.hpp>

#include "tune/disk/files.hpp"
#include "tune/disk/layout.hpp"
#include "tune/storage/record.hpp"
#include "tune/storage/schema.hpp"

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

/// Reads the header by hand, since SQLite may write to a file that it has merely opened.
std::filesystem::path checked_file(const std::filesystem::path& file) {
  constexpr std::size_t header_bytes = 100;
  const std::string header = read_part(file, 0, header_bytes);
  if (header.empty()) return file;
  if (header.size() < header_bytes || !header.starts_with("SQLite format 3")) refuse_foreign(file);
  const auto number_at = [&header](std::size_t offset) {
    std::int64_t number = 0;
    for (const char byte : header.substr(offset, 4)) {
      number = number * 256 + static_cast<unsigned char>(byte);
    }
    return number;
  };
  // The header of a young record is still in its write-ahead log.
  if (number_at(68) != 0) check_format(file, number_at(68), number_at(60));
  return file;
}

std::int64_t number_from(Database& database, const char* sql) {
  Database::Rows rows = database.query(sql);
  return rows.next() ? rows.integer(0) : 0;
}

/// Whether it has no tables yet. Throws for what this release cannot read.
bool check_is_blank(Database& database, const std::filesystem::path& file) {
  if (number_from(database, "SELECT count(*) FROM sqlite_master") == 0) return true;
  try {
    check_format(file, number_from(database, "PRAGMA application_id"),
                 number_from(database, "PRAGMA user_version"));
  } catch (const Error&) {
    database.leave_untouched();
    throw;
  }
  return false;
}

}  // namespace

Record::Record(const std::filesystem::path& dir) : database_(checked_file(dir / record_name)) {
  if (check_is_blank(database_, dir / record_name)) {
    // Nothing can be lost yet, so these need not wait for the disk.
    const std::string script = fmt::format(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL; BEGIN; PRAGMA application_id = {}; "
        "PRAGMA user_version = {}; {} COMMIT",
        application_id, record_format, record_schema());
    database_.run_script(script.c_str());
  } else {
    database_.run_script("PRAGMA journal_mode = WAL");  // An uploaded copy has no such log.
    upgrade_record(database_, number_from(database_, "PRAGMA user_version"));
  }
  database_.run_script("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4000");
  last_sequence_ = std::max({number_from(database_, "SELECT max(sequence) FROM starts"),
                             number_from(database_, "SELECT max(sequence) FROM reports"),
                             number_from(database_, "SELECT max(sequence) FROM dropped_reports"),
                             number_from(database_, "SELECT max(sequence) FROM ends")});
}

Record::Record(const std::filesystem::path& dir, ReadOnly read_only)
    : database_(checked_file(dir / record_name), read_only) {
  database_.freeze();
  if (!check_is_blank(database_, dir / record_name)) {
    view_as_current(database_, number_from(database_, "PRAGMA user_version"));
    return;
  }
  // A run that was cut short in its first moments has recorded nothing.
  database_ = Database(":memory:");
  database_.run_script(record_schema());
}

Record Record::beside_writer(const std::filesystem::path& dir) {
  Database database(dir / record_name, ReadOnly{});
  database.freeze();
  return Record(std::move(database));
}

}  // namespace tuned::tune::detail
