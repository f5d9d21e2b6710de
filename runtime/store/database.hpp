#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>

struct sqlite3;
struct sqlite3_stmt;

namespace tuned::runtime {

struct ReadOnly {};

/// One SQLite connection, for one thread. Members throw Error.
class Database {
 public:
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
  explicit Database(std::filesystem::path file);
  Database(std::filesystem::path file, ReadOnly read_only);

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
  /// Begins a transaction where none is open.
  template <class... Values>
  void change(const char* sql, const Values&... values) {
    begin();
    static_cast<void>(query(sql, values...).next());
  }
  void commit();
  /// From here on it reads the database as it is now, whatever others write.
  void freeze();
  /// Replaces all of `copy`.
  void copy_to(Database& copy);

 private:
  void open(const std::string& name, int flags);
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

}  // namespace tuned::runtime
