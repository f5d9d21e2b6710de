#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <tuned/error.hpp>
#include <vector>

#include "tune/storage/files/directory_lock.hpp"

namespace tuned::tune::detail {

/// Locks an experiment's folder against other runs while this object and its process live.
class ExperimentLock {
 public:
  /// Makes the folder where it is missing; with an empty `name`, always. Throws where it cannot be
  /// written, is in use, or holds something other than an experiment.
  ExperimentLock(const std::filesystem::path& storage, const std::string& name);

  /// Whether a run has locked the folder. Unlike trying the lock, this cannot shut a run out.
  [[nodiscard]] static bool is_held(const std::filesystem::path& dir) {
    return DirectoryLock::is_held(dir);
  }

  /// Absolute. For people and other processes: another folder may have this name by now.
  [[nodiscard]] const std::filesystem::path& dir() const { return dir_; }
  /// The path for all writes. It leads to the locked folder or nowhere.
  [[nodiscard]] const std::filesystem::path& pinned_dir() const { return lock_->pinned_dir(); }
  /// `message`, with dir() in place of pinned_dir().
  [[nodiscard]] std::string with_real_paths(std::string message) const;

  /// Commits to the run, with the record that is in the folder now.
  void begin();
  /// Throws Error unless dir() still names the locked folder with that record. Waits some seconds
  /// for a folder that is briefly unreachable. Once it has thrown, the folder is lost for good.
  void verify();
  [[nodiscard]] bool is_lost() const { return loss_.has_value(); }

  /// Removes the folder if this lock made it, and the empty ones above it that it made. One that it
  /// found empty loses the experiment's files. Only dir() may be called afterwards.
  void discard();

 private:
  bool make(const std::filesystem::path& folder);
  void lock();
  void remove_parents() const;
  [[noreturn]] void lose(const char* what_happened);

  std::filesystem::path dir_;
  bool is_new_ = false;
  bool was_empty_ = false;
  std::vector<std::filesystem::path> made_;  ///< The outermost first.
  std::optional<DirectoryLock> lock_;
  std::optional<ino_t> record_inode_;
  std::optional<Error> loss_;
};

}  // namespace tuned::tune::detail
