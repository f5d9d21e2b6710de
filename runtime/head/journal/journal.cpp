#include "runtime/head/journal/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>
#include <system_error>
#include <tuned/error.hpp>
#include <tuple>

#include "runtime/base/database.hpp"
#include "runtime/base/files/hash.hpp"
#include "runtime/base/log.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t application_id = 0x746e646a;  // "tndj"
constexpr std::chrono::milliseconds sync_delay{500};
/// SQLite has no checksums. An entry begins with its own, as the Protobuf field 120 of 8 bytes.
constexpr std::string_view checksum_tag = "\xc2\x07\x08";
constexpr std::size_t checksum_bytes = 8;

[[noreturn]] void fail(const fs::path& file, int number = errno) {
  const std::string reason = std::generic_category().message(number);
  throw Error(ErrorCode::unavailable, fmt::format("cannot write {}: {}.", file.native(), reason));
}

/// The bytes of the file's SQLite header, with zeros for those that it lacks.
std::string read_header(const net::Fd& fd, const fs::path& file) {
  std::string bytes(DatabaseHeader::size, '\0');
  if (!fd || ::pread(fd.get(), bytes.data(), bytes.size(), 0) < 0) fail(file);
  return bytes;
}

void check_format(const fs::path& file, std::int64_t id, std::int64_t format) {
  if (id == application_id && format == Journal::format) return;
  throw Error(
      ErrorCode::invalid_argument,
      id == application_id
          ? fmt::format("the journal {} has format {}, and this tuned reads format {}. Use "
                        "a newer tuned, or another --state.",
                        file.native(), format, Journal::format)
          : fmt::format("{} is not a head's journal. Move it away, or give another --state.",
                        file.native()));
}

/// Creates the file, or checks its header without SQLite, which would modify a foreign database.
const fs::path& make_or_check(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (const std::string bytes = read_header(fd, file);
      bytes.find_first_not_of('\0') != bytes.npos) {
    const DatabaseHeader header = DatabaseHeader::parse(bytes).value_or(DatabaseHeader());
    check_format(file, header.application_id, header.user_version);
  }
  // SQLite gives its other files the same mode.
  if (::fchmod(fd.get(), S_IRUSR | S_IWUSR) != 0) fail(file);
  return file;
}

/// Detects damage that SQLite misses: it takes an empty file for new, and missing bytes for zeros.
void check_file(const fs::path& file) {
  const net::Fd fd(::open(file.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd && errno == ENOENT) throw Database::Damaged(file, "it is missing");
  const std::optional<DatabaseHeader> header = DatabaseHeader::parse(read_header(fd, file));
  const off_t size = ::lseek(fd.get(), 0, SEEK_END);
  if (size == 0) throw Database::Damaged(file, "it is empty");
  if (!header || header->application_id != application_id) {
    throw Database::Damaged(file, "its header is cut short or overwritten");
  }
  check_format(file, header->application_id, header->user_version);
  if (header->page_bytes == 0 || size % header->page_bytes != 0) {
    throw Database::Damaged(file, "it is truncated");
  }
}

std::string checksum_of(std::string_view entry) {
  return std::string(checksum_tag) + hash_bytes(entry).substr(0, checksum_bytes);
}

bool has_table(Database& database, std::string_view name) {
  return database.query("SELECT 1 FROM sqlite_master WHERE name = ?", name).next();
}

/// Durable actors' states have a table of their own, with rowids: in `entries`, each search that
/// passed a large row would read all of it.
void write_actor_state(Database& database, const std::string& id,
                       const std::optional<std::string>& body) {
  if (!body) {
    database.change("DELETE FROM actor_states WHERE id = ?", id);
    return;
  }
  database.change(
      "INSERT INTO actor_states VALUES (?, CAST(? AS BLOB)) "
      "ON CONFLICT (id) DO UPDATE SET body = excluded.body",
      id, checksum_of(*body) + *body);
}

std::vector<std::string> entries_in(Database& database, const fs::path& file) {
  constexpr std::size_t prefix_bytes = checksum_tag.size() + checksum_bytes;
  std::vector<std::string> entries;
  Database::Rows rows =
      database.query(has_table(database, "actor_states")
                         ? "SELECT body FROM entries UNION ALL SELECT body FROM actor_states"
                         : "SELECT body FROM entries");
  while (rows.next()) {
    std::string& entry = entries.emplace_back(rows.text(0));
    if (!entry.starts_with(checksum_tag)) continue;  // From before there were checksums.
    const std::string checksum = entry.substr(0, prefix_bytes);
    if (checksum_of(entry.erase(0, prefix_bytes)) != checksum) {
      throw Database::Damaged(file, "an entry does not match its checksum");
    }
  }
  return entries;
}

std::int64_t serial_in(Database& database) {
  if (!has_table(database, "serial")) return 0;
  return database.number("SELECT number FROM serial");
}

fs::path serial_file_of(fs::path file) { return file += "-serial"; }

std::int64_t synced_serial_of(const fs::path& file) {
  std::int64_t serial = 0;
  std::ifstream(serial_file_of(file)) >> serial;
  return serial;
}

}  // namespace

std::vector<std::string> Journal::inspect(const fs::path& file) {
  check_file(file);
  Database database(absolute(file), ReadOnly{}, Locking::none);
  database.check_pages();
  if (!has_table(database, "entries")) {
    throw Database::Damaged(file, "it has no table of entries");
  }
  if (serial_in(database) < synced_serial_of(file)) {
    throw Database::Damaged(
        file, fmt::format("it lacks its latest changes. Either {0}-wal is lost or cut short, or it "
                          "is an older copy. To go on without those changes, remove {0}-serial",
                          file.filename().native()));
  }
  return entries_in(database, file);
}

Journal::Journal(const fs::path& file) : file_(file), database_(make_or_check(file)) {
  // Exclusive locking needs no shared memory, so it also works on a network file system.
  database_.run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON");
  if (database_.number("PRAGMA page_count") == 0) {
    database_.run_script(
        fmt::format(
            "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
            "CREATE TABLE entries (kind INTEGER, id TEXT, body BLOB, PRIMARY KEY (kind, id))"
            "  WITHOUT ROWID; COMMIT",
            application_id, format)
            .c_str());
  }
  check_format(file, database_.number("PRAGMA application_id"),
               database_.number("PRAGMA user_version"));
  database_.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE;"
      "CREATE TABLE IF NOT EXISTS actor_states (id TEXT PRIMARY KEY, body BLOB);"
      "CREATE TABLE IF NOT EXISTS serial (number INTEGER); COMMIT");
  serial_ = serial_in(database_);
  const int reset = synced_serial_of(file) > serial_ ? O_TRUNC : 0;  // A stale serial file.
  synced_serial_ = net::Fd(::open(serial_file_of(file).c_str(),
                                  O_WRONLY | O_CREAT | O_CLOEXEC | reset, S_IRUSR | S_IWUSR));
  if (!synced_serial_) fail(serial_file_of(file));
  log_ = net::Fd(::open((file.native() + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
  const net::Fd folder(::open(absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!log_ || !folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) fail(file);
}

std::vector<std::string> Journal::read() { return entries_in(database_, file_); }

void Journal::write(const EntryChanges& changes, Others others) {
  if (others == Others::stay) throw_if_sync_failed();
  try {
    if (others == Others::go) {
      database_.change("DELETE FROM entries");
      database_.change("DELETE FROM actor_states");
    }
    for (const auto& [key, body] : changes) {
      const int kind = static_cast<int>(key.first);
      if (key.first == Entry::actor_state) {
        write_actor_state(database_, key.second, body);
      } else if (body) {
        database_.change("REPLACE INTO entries VALUES (?, ?, CAST(? AS BLOB))", kind, key.second,
                         checksum_of(*body) + *body);
      } else {
        database_.change("DELETE FROM entries WHERE kind = ? AND id = ?", kind, key.second);
      }
    }
    // A serial costs a page, so number only the first write of each sync, and changes to users.
    const bool is_numbered =
        !is_sync_due_ || (!changes.empty() && changes.begin()->first.first == Entry::users);
    if (is_numbered) {
      database_.change("REPLACE INTO serial (rowid, number) VALUES (1, ?)", serial_.load() + 1);
    }
    database_.commit();
    if (is_numbered) ++serial_;
    if (sync_error_ != 0) {
      // A failed sync may have left a gap in the write-ahead log, which hides all later writes.
      database_.run_script("PRAGMA wal_checkpoint(TRUNCATE)");
      sync_error_ = 0;
    }
  } catch (const std::system_error& full) {
    database_.roll_back();
    throw Error(ErrorCode::limit_exceeded, std::string(full.what()) + '.');
  } catch (const Error&) {
    database_.roll_back();
    throw;
  }
  if (is_sync_due_.exchange(true)) return;
  syncer_.loop().post([this] {
    syncer_.loop().after(sync_delay, [this] {
      is_sync_due_ = false;
      sync_log();
    });
  });
}

void Journal::sync() {
  sync_log();
  throw_if_sync_failed();
}

void Journal::sync_log() {
  const std::lock_guard lock(syncing_);
  const std::string serial = fmt::format("{:020}\n", serial_.load());
  if (::fdatasync(log_.get()) == 0) {
    // A serial that is too low only weakens inspect(), so this write may fail, and needs no sync.
    if (sync_error_ == 0) {
      std::ignore = ::pwrite(synced_serial_.get(), serial.data(), serial.size(), 0);
    }
    return;
  }
  const int number = errno;
  if (sync_error_.exchange(number) != 0) return;
  log().error("cannot write {}: {}. A loss of power would undo the head's latest changes.",
              file_.native(), std::generic_category().message(number));
}

void Journal::throw_if_sync_failed() const {
  if (const int number = sync_error_; number != 0) fail(file_, number);
}

}  // namespace tuned::runtime
