#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/error.hpp>
#include <unordered_map>

struct sqlite3;
struct sqlite3_stmt;

namespace tuned::runtime {

struct ReadOnly {};

/// With `none`, a connection takes no lock and maps no shared memory, so it works on any file
/// system. Its owner must then keep other writers away, and a reader must keep all writers away.
enum class Locking { normal, none };

/// One SQLite connection, for one thread. Members throw Error, or std::system_error for a full
/// disk.
class Database {
 public:
  /// The file is corrupt.
  class Damaged : public Error {
   public:
    Damaged(const std::filesystem::path& file, const std::string& finding);
    /// In SQLite's words.
    [[nodiscard]] const char* finding() const { return finding_.what(); }

   private:
    std::runtime_error finding_;  // Unlike a string, it is copied without throwing.
  };

  /// The rows of one statement, which cannot be run again while this lives.
  class Rows {
   public:
    Rows(const Database& database, sqlite3_stmt* statement)
        : database_(database), statement_(statement) {}
    Rows(const Rows&) = delete;
    Rows& operator=(const Rows&) = delete;
    ~Rows();

    [[nodiscard]] bool next();
    [[nodiscard]] std::int64_t integer(int column) const;
    [[nodiscard]] int count(int column) const { return static_cast<int>(integer(column)); }
    [[nodiscard]] double real(int column) const;
    [[nodiscard]] std::string text(int column) const;

   private:
    const Database& database_;
    sqlite3_stmt* statement_;
  };

  /// Creates the file where it is missing.
  explicit Database(std::filesystem::path file, Locking locking = Locking::normal);
  Database(std::filesystem::path file, ReadOnly read_only, Locking locking = Locking::normal);

  /// Any number of statements, without parameters.
  void run_script(const char* sql);
  /// `sql` is a literal: its statement is kept under its address.
  template <class... Values>
  [[nodiscard]] Rows query(const char* sql, const Values&... values) {
    sqlite3_stmt* statement = prepared(sql);
    [[maybe_unused]] int index = 0;
    (bind(statement, ++index, values), ...);
    return {*this, statement};
  }
  /// The first value that `sql`, a literal, selects, or 0.
  [[nodiscard]] std::int64_t number(const char* sql);
  /// Begins a transaction where none is open.
  template <class... Values>
  void change(const char* sql, const Values&... values) {
    begin();
    static_cast<void>(query(sql, values...).next());
  }
  void commit();
  void roll_back() noexcept;
  /// Closing will not move what is in the write-ahead log to the file, nor remove the log.
  void leave_untouched(bool leaves = true);
  /// Syncs the database file itself to disk.
  void sync_file();
  /// Reads every page, and throws Damaged for the first fault.
  void check_pages();
  /// Starts a read transaction: later reads see the database as it is now.
  void freeze();
  /// Replaces all of `copy`.
  void copy_to(Database& copy);

 private:
  void open(const std::string& name, int flags, Locking locking);
  void begin();
  [[nodiscard]] sqlite3_stmt* prepared(const char* sql);
  void bind(sqlite3_stmt* statement, int index, std::int64_t value) const;
  void bind(sqlite3_stmt* statement, int index, int value) const;
  void bind(sqlite3_stmt* statement, int index, double value) const;
  void bind(sqlite3_stmt* statement, int index, std::string_view value) const;
  void check(int status) const;

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>>
      statements_;
};

/// The header of an SQLite file. It is read by hand, since SQLite may write to a file that it has
/// merely opened.
struct DatabaseHeader {
  static constexpr std::size_t size = 100;

  /// Gives nothing where a file that starts with `bytes` is no database, or ends before its page
  /// size.
  [[nodiscard]] static std::optional<DatabaseHeader> parse(std::string_view bytes);

  std::uint32_t page_bytes = 0;
  bool has_rollback_journal = false;  ///< In place of a write-ahead log.
  std::uint32_t user_version = 0;
  std::uint32_t application_id = 0;
};

}  // namespace tuned::runtime
