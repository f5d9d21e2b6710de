#pragma once

#include <ctime>
#include <filesystem>
#include <future>
#include <mutex>
#include <optional>
#include <set>

#include "net/fd.hpp"
#include "runtime/base/thread_pool.hpp"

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

/// Syncs the record and the logs to disk in rounds, which no trial waits for. Tables are left to
/// the kernel, since they can be rebuilt from the record. Members throw as flush() does.
class Flusher {
 public:
  /// The record must be open.
  explicit Flusher(std::filesystem::path experiment_dir);

  /// For the next round.
  void add_logs(int trial_id) { trials_.insert(trial_id); }
  /// Starts a round unless the last is still under way. Throws the last round's error.
  void begin_round();
  /// Runs a last round, and waits for it.
  void finish();
  /// Syncs all that is committed, now. Thread-safe.
  void flush_record();

 private:
  void flush_round(const std::set<int>& trials);

  std::filesystem::path dir_;
  std::optional<LogGuard> log_guard_;  ///< Not on a local disk.
  std::mutex mutex_;                   // Guards the next.
  bool is_rooted_ = false;             ///< The record's folder and its parent are synced.
  std::set<int> trials_;
  std::time_t last_round_at_ = 0;
  std::future<void> round_;
  runtime::store::ThreadPool thread_pool_;  // Last, since its task uses the rest.
};

}  // namespace tuned::tune::detail
