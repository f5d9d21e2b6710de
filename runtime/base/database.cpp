#include "runtime/base/database.hpp"

#include <fmt/format.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

namespace tuned::runtime {
namespace {

/// In WAL mode only another writer makes it wait, such as a person's sqlite3 shell.
constexpr int busy_limit_ms = 10'000;

}  // namespace

Database::Damaged::Damaged(const std::filesystem::path& file, const std::string& finding)
    : Error(ErrorCode::failed, fmt::format("{} is damaged: {}.", file.native(), finding)),
      finding_(finding) {}

Database::Rows::~Rows() { sqlite3_reset(statement_); }

bool Database::Rows::next() {
  const int status = sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_.check(status);
  return status == SQLITE_ROW;
}

std::int64_t Database::Rows::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Database::Rows::real(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Rows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  if (bytes == nullptr) return {};
  return {bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Database::Database(std::filesystem::path file, Locking locking)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close_v2) {
  open(file_, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, locking);
}

Database::Database(std::filesystem::path file, ReadOnly /*read_only*/, Locking locking)
    : file_(std::move(file)), connection_(nullptr, sqlite3_close_v2) {
  // A reader has to make a write-ahead log where there is none, and only a writer removes it again.
  if (locking == Locking::normal && ::access(file_.parent_path().c_str(), W_OK) == 0 &&
      ::access(file_.c_str(), W_OK) == 0) {
    open(file_, SQLITE_OPEN_READWRITE, locking);
    run_script("PRAGMA query_only = ON");
    return;
  }
  std::string address = "file:";
  for (const char byte : file_.native()) {
    address += fmt::format("%{:02X}", static_cast<unsigned char>(byte));
  }
  if (!std::filesystem::exists(file_.native() + "-wal")) address += "?immutable=1";
  open(address, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, locking);
  leave_untouched();
}

void Database::open(const std::string& name, int flags, Locking locking) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection, flags | SQLITE_OPEN_NOMUTEX,
                                     locking == Locking::none ? "unix-none" : nullptr);
  connection_.reset(connection);
  check(status);
  sqlite3_busy_timeout(connection, busy_limit_ms);
  // SQLite then keeps the index of the write-ahead log in its own memory.
  if (locking == Locking::none) run_script("PRAGMA locking_mode = EXCLUSIVE");
}

void Database::run_script(const char* sql) {
  check(sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr));
}

std::int64_t Database::number(const char* sql) {
  Rows rows = query(sql);
  return rows.next() ? rows.integer(0) : 0;
}

void Database::begin() {
  if (sqlite3_get_autocommit(connection_.get()) != 0) {
    static_cast<void>(query("BEGIN IMMEDIATE").next());
  }
}

void Database::commit() {
  if (sqlite3_get_autocommit(connection_.get()) == 0) static_cast<void>(query("COMMIT").next());
}

void Database::roll_back() noexcept {
  sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);  // There may be nothing.
}

void Database::leave_untouched(bool leaves) {
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, leaves ? 1 : 0, nullptr);
}

void Database::sync_file() {
  // Through SQLite's descriptor, since closing another would release this process's locks.
  sqlite3_file* file = nullptr;
  check(sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, &file));
  if (file->pMethods->xSync(file, SQLITE_SYNC_NORMAL) == SQLITE_OK) return;
  const int cause = errno;
  throw std::system_error(cause, std::generic_category(), "cannot write " + file_.native());
}

void Database::check_pages() {
  Rows rows = query("PRAGMA integrity_check(1)");
  const std::string verdict = rows.next() ? rows.text(0) : "ok";
  if (verdict != "ok") throw Damaged(file_, verdict.substr(verdict.rfind('\n') + 1));
}

void Database::freeze() { run_script("BEGIN; SELECT count(*) FROM sqlite_master"); }

void Database::copy_to(Database& copy) {
  sqlite3* const target = copy.connection_.get();
  sqlite3_backup* const backup = sqlite3_backup_init(target, "main", connection_.get(), "main");
  if (backup == nullptr) return copy.check(sqlite3_errcode(target));
  const int status = sqlite3_backup_step(backup, -1);
  copy.check(sqlite3_backup_finish(backup));
  if (status != SQLITE_DONE) check(status);
}

sqlite3_stmt* Database::prepared(const char* sql) {
  auto& kept = statements_.try_emplace(sql, nullptr, sqlite3_finalize).first->second;
  if (!kept) {
    sqlite3_stmt* statement = nullptr;
    check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
    kept.reset(statement);
  }
  return kept.get();
}

void Database::bind(sqlite3_stmt* statement, int index, std::int64_t value) const {
  check(sqlite3_bind_int64(statement, index, value));
}

void Database::bind(sqlite3_stmt* statement, int index, int value) const {
  check(sqlite3_bind_int(statement, index, value));
}

void Database::bind(sqlite3_stmt* statement, int index, double value) const {
  check(sqlite3_bind_double(statement, index, value));
}

void Database::bind(sqlite3_stmt* statement, int index, std::string_view value) const {
  const char* bytes = value.empty() ? "" : value.data();  // A null pointer would bind NULL.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): SQLITE_TRANSIENT is -1 as a pointer.
  check(sqlite3_bind_text64(statement, index, bytes, value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  const int cause = sqlite3_system_errno(connection_.get());
  if (status == SQLITE_FULL || ((status == SQLITE_IOERR || status == SQLITE_CANTOPEN) &&
                                (cause == ENOSPC || cause == EDQUOT))) {
    throw std::system_error(cause == EDQUOT ? EDQUOT : ENOSPC, std::generic_category(),
                            "cannot write " + file_.native());
  }
  if (status == SQLITE_CORRUPT || status == SQLITE_NOTADB) {
    throw Damaged(file_, sqlite3_errmsg(connection_.get()));
  }
  const bool is_denied = status == SQLITE_READONLY || status == SQLITE_CANTOPEN;
  throw Error(is_denied ? ErrorCode::permission_denied : ErrorCode::failed,
              fmt::format("cannot use {}: {}.", file_.native(), sqlite3_errmsg(connection_.get())));
}

std::optional<DatabaseHeader> DatabaseHeader::parse(std::string_view bytes) {
  constexpr std::size_t page_size_end = 18;
  if (bytes.size() < page_size_end || !bytes.starts_with("SQLite format 3")) return std::nullopt;
  const auto number_at = [bytes](std::size_t offset, std::size_t length) {
    std::uint32_t number = 0;
    for (const char byte : bytes.substr(std::min(offset, bytes.size()), length)) {
      number = number << 8U | static_cast<unsigned char>(byte);
    }
    return number;
  };
  // The page size's low byte is 1 for pages of 64 KiB, and otherwise 0.
  return DatabaseHeader{.page_bytes = number_at(16, 1) << 8U | number_at(17, 1) << 16U,
                        .has_rollback_journal = number_at(18, 1) == 1,
                        .user_version = number_at(60, 4),
                        .application_id = number_at(68, 4)};
}

}  // namespace tuned::runtime
