#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "net/loop.hpp"
#include "runtime/head/entry.hpp"
#include "runtime/store/database.hpp"

namespace tuned::runtime {

/// The file from which a head recovers. Only its owner can read it. For one thread at a time.
/// Members throw Error.
class Journal {
 public:
  static constexpr int format = 1;
  /// What becomes of the entries that a write does not name.
  enum class Others { stay, go };

  /// Makes it where it is missing. Refuses any other file, or a newer format, and leaves it as it
  /// is.
  explicit Journal(const std::filesystem::path& file);

  /// Each a proto::JournalEntry.
  [[nodiscard]] std::vector<std::string> read();
  /// All or none. They then survive a kill, and within a second a loss of power. Where the disk
  /// has failed to take an earlier write, it throws until all entries are written anew.
  void write(const EntryChanges& changes, Others others = Others::stay);
  /// Returns once all that was written would survive a loss of power.
  void sync();

 private:
  void sync_log();
  void throw_if_sync_failed() const;

  std::filesystem::path file_;
  Database database_;
  net::Fd log_;
  std::atomic<bool> is_sync_due_ = false;
  std::atomic<int> sync_error_ = 0;  ///< The kernel reports it once, and drops the unwritten pages.
  net::LoopThread syncer_{"tuned-journal"};  // Last, since it uses the rest.
};

}  // namespace tuned::runtime
