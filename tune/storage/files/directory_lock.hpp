#pragma once

#include <sys/stat.h>

#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>

#include "net/fd.hpp"
#include "tune/storage/files/lock_owner.hpp"

namespace tuned::tune::detail {

/// Locks a folder for one process, among all hosts that see it. Kernel locks may hold on one host
/// only, or nowhere, so the owner also keeps a lock file there and rewrites it every second.
class DirectoryLock {
 public:
  static constexpr std::string_view file_name = "experiment.lock";
  enum class State { held, missing, taken };

  /// Takes the lock over from an owner that is dead, and may have to watch its file for some
  /// seconds to know that. Throws the Error `already_exists` where the owner is alive, and
  /// otherwise FileError, or std::system_error for lack of a thread.
  explicit DirectoryLock(std::filesystem::path dir);
  DirectoryLock(const DirectoryLock&) = delete;
  DirectoryLock& operator=(const DirectoryLock&) = delete;
  ~DirectoryLock();

  /// A quick check that changes nothing. An owner that was killed on another host still counts for
  /// a minute.
  [[nodiscard]] static bool is_held(const std::filesystem::path& dir);
  /// Whether a process on this host has the kernel's lock.
  [[nodiscard]] static bool is_held_on_this_host(const std::filesystem::path& dir);

  /// Leads to the locked folder wherever that is moved, and never to one that takes its name. Only
  /// for this process.
  [[nodiscard]] const std::filesystem::path& pinned_dir() const { return pinned_dir_; }
  /// Of the lock file that the folder's name leads to now.
  [[nodiscard]] State state() const { return state_in(dir_); }
  /// Whether the locked folder has no name any more.
  [[nodiscard]] bool is_removed() const;
  /// From now on pinned_dir() leads nowhere, for all threads.
  void revoke();
  /// Unless this is called, the destructor restores a dead owner's lock file, so that a refused run
  /// changes nothing.
  void forget_last_owner() { last_owner_.reset(); }

 private:
  struct StaleFile {
    std::string text;
    struct stat status {};
  };

  [[nodiscard]] net::Fd acquire(const std::filesystem::path& file);
  /// Throws unless the owner that wrote `text` is dead. False where the file has a new owner.
  [[nodiscard]] bool is_stale(const std::filesystem::path& file, const std::string& text) const;
  [[nodiscard]] State state_in(const std::filesystem::path& folder) const;
  [[nodiscard]] bool write_heartbeat(int file);
  void keep_alive();
  void remove_file();
  [[noreturn]] void refuse(const std::optional<LockOwner>& owner) const;

  std::filesystem::path dir_;
  net::Fd folder_;
  net::Fd pin_;
  std::filesystem::path pinned_dir_;
  LockOwner self_ = LockOwner::this_process();
  net::Fd file_;
  std::optional<StaleFile> last_owner_;

  std::mutex mutex_;  // Guards the next.
  bool is_ending_ = false;
  std::condition_variable ends_;
  std::thread heartbeat_;
};

}  // namespace tuned::tune::detail
