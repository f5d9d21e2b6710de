#include "runtime/head/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <tuned/error.hpp>

#include "runtime/remote/log.hpp"

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t application_id = 0x746e646a;  // "tndj"
constexpr std::chrono::milliseconds sync_delay{500};

[[noreturn]] void fail(const fs::path& file, int number = errno) {
  const std::string reason = std::generic_category().message(number);
  throw Error(ErrorCode::unavailable, fmt::format("cannot write {}: {}.", file.native(), reason));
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

/// By its header, since SQLite would fold a write-ahead log into a file that it only opened.
const fs::path& make_or_check(const fs::path& file) {
  constexpr std::size_t format_at = 60;
  constexpr std::size_t id_at = 68;
  const net::Fd fd(::open(file.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
  std::array<unsigned char, 100> header{};
  if (!fd || ::pread(fd.get(), header.data(), header.size(), 0) < 0) fail(file);
  const auto word = [&header](std::size_t at) {
    std::int64_t value = 0;
    for (std::size_t i = at; i < at + 4; ++i) value = value * 256 + header.at(i);
    return value;
  };
  if (header != decltype(header){}) check_format(file, word(id_at), word(format_at));
  // SQLite gives its other files the same mode.
  if (::fchmod(fd.get(), S_IRUSR | S_IWUSR) != 0) fail(file);
  return file;
}

}  // namespace

Journal::Journal(const fs::path& file) : file_(file), database_(make_or_check(file)) {
  // With one user and no shared memory, it also works on a network file system.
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
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; COMMIT");
  log_ = net::Fd(::open((file.native() + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
  const net::Fd folder(::open(absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!log_ || !folder || (::fsync(folder.get()) != 0 && errno != EINVAL)) fail(file);
}

std::vector<std::string> Journal::read() {
  std::vector<std::string> entries;
  Database::Rows rows = database_.query("SELECT body FROM entries");
  while (rows.next()) entries.push_back(rows.text(0));
  return entries;
}

void Journal::write(const EntryChanges& changes, Others others) {
  if (others == Others::stay) throw_if_sync_failed();
  try {
    if (others == Others::go) database_.change("DELETE FROM entries");
    for (const auto& [key, body] : changes) {
      const int kind = static_cast<int>(key.first);
      if (body) {
        database_.change("REPLACE INTO entries VALUES (?, ?, CAST(? AS BLOB))", kind, key.second,
                         *body);
      } else {
        database_.change("DELETE FROM entries WHERE kind = ? AND id = ?", kind, key.second);
      }
    }
    database_.commit();
    if (sync_error_ != 0) {
      // The log on the disk may have a gap, after which nothing would be read.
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
  if (::fdatasync(log_.get()) == 0) return;
  const int number = errno;
  if (sync_error_.exchange(number) != 0) return;
  log().error("cannot write {}: {}. A loss of power would undo the head's latest changes.",
              file_.native(), std::generic_category().message(number));
}

void Journal::throw_if_sync_failed() const {
  if (const int number = sync_error_; number != 0) fail(file_, number);
}

}  // namespace tuned::runtime
