#include "runtime/head/journal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>
#include <tuned/error.hpp>

namespace tuned::runtime {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t application_id = 0x746e646a;  // "tndj"
constexpr std::chrono::milliseconds sync_delay{500};

[[noreturn]] void fail(const fs::path& file) {
  const std::string reason = std::generic_category().message(errno);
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

std::int64_t number_from(Database& database, const char* sql) {
  Database::Rows rows = database.query(sql);
  return rows.next() ? rows.integer(0) : 0;
}

}  // namespace

Journal::Journal(const fs::path& file) : file_(file), database_(make_or_check(file)) {
  // With one user and no shared memory, it also works on a network file system.
  database_.run_script("PRAGMA locking_mode = EXCLUSIVE; PRAGMA secure_delete = ON");
  if (number_from(database_, "PRAGMA page_count") == 0) {
    database_.run_script(
        fmt::format(
            "BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
            "CREATE TABLE entries (kind INTEGER, id TEXT, body BLOB, PRIMARY KEY (kind, id))"
            "  WITHOUT ROWID; COMMIT",
            application_id, format)
            .c_str());
  }
  check_format(file, number_from(database_, "PRAGMA application_id"),
               number_from(database_, "PRAGMA user_version"));
  database_.run_script(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; BEGIN IMMEDIATE; COMMIT");
  log_ = net::Fd(::open((file.native() + "-wal").c_str(), O_RDONLY | O_CLOEXEC));
  const net::Fd folder(::open(absolute(file).parent_path().c_str(), O_RDONLY | O_CLOEXEC));
  if (!log_ || !folder) fail(file);
  ::fsync(folder.get());
}

std::vector<std::string> Journal::read() {
  std::vector<std::string> entries;
  Database::Rows rows = database_.query("SELECT body FROM entries");
  while (rows.next()) entries.push_back(rows.text(0));
  return entries;
}

void Journal::write(const EntryChanges& changes, Others others) {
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
      ::fdatasync(log_.get());
    });
  });
}

void Journal::sync() {
  if (::fdatasync(log_.get()) != 0) fail(file_);
}

}  // namespace tuned::runtime
