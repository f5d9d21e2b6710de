#pragma once

#include <filesystem>

#include "net/fd.hpp"

namespace tuned::tune::detail {

/// Keeps the write-ahead log of a record that is written without locks. Another SQLite program,
/// such as a person's sqlite3 shell, takes that log for a dead writer's and would remove it.
class LogGuard {
 public:
  /// The record in `dir` must be open.
  explicit LogGuard(const std::filesystem::path& dir);
  LogGuard(const LogGuard&) = delete;
  LogGuard& operator=(const LogGuard&) = delete;
  ~LogGuard();

  /// Links the log back to its name if that was removed. Only while the record is open.
  void restore() const;

 private:
  std::filesystem::path log_;
  std::filesystem::path spare_link_;
  net::Fd record_;
};

}  // namespace tuned::tune::detail
