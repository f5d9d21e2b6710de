#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "net/loop.hpp"
#include "runtime/base/database.hpp"
#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// The file from which a head recovers. Only its owner can read it. For one thread at a time.
/// Members throw Error.
class Journal {
 public:
  static constexpr int format = 1;
  /// Whether write() keeps or deletes the entries that it is not given.
  enum class Others { stay, go };

  /// Opens or creates the journal. Refuses a foreign file or a newer format, and leaves it alone.
  explicit Journal(const std::filesystem::path& file);

  /// The entries of a journal that a head has used. Changes no file. Throws Database::Damaged where
  /// it is gone or damaged, or has lost writes that had reached the disk.
  [[nodiscard]] static std::vector<std::string> inspect(const std::filesystem::path& file);

  /// Returns every entry, each a serialized proto::JournalEntry.
  [[nodiscard]] std::vector<std::string> read();
  /// Writes `changes` atomically. They survive a kill at once, and a loss of power within a second.
  /// After a failed sync it throws, until a write with Others::go replaces all entries.
  void write(const EntryChanges& changes, Others others = Others::stay);
  /// Returns once all that was written would survive a loss of power.
  void sync();

 private:
  void sync_log();
  void throw_if_sync_failed() const;

  std::filesystem::path file_;
  Database database_;
  net::Fd log_;
  // SQLite cannot tell a log that is lost or cut short from one that was never written. So writes
  // are numbered, and a file of its own holds a number that is known to have reached the disk.
  net::Fd synced_serial_;
  std::atomic<std::int64_t> serial_ = 0;
  std::mutex syncing_;
  std::atomic<bool> is_sync_due_ = false;
  std::atomic<int> sync_error_ = 0;          ///< Kept, since the kernel reports it only once.
  net::LoopThread syncer_{"tuned-journal"};  // Last, since it uses the rest.
};

}  // namespace tuned::runtime
