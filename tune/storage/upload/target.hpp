#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "tune/storage/files/directory_lock.hpp"
#include "tune/storage/upload/upload_batch.hpp"

namespace tuned::tune::detail {

/// In a mirror. Its lines are the id of its experiment, how many finished trials it has, and the id
/// of the run that last uploaded to it.
constexpr const char* marker_name = ".tuned-mirror";

/// The destination of one experiment's mirror. Members block, and throw.
class Target {
 public:
  Target() = default;
  Target(const Target&) = delete;
  Target& operator=(const Target&) = delete;
  virtual ~Target() = default;

  /// For messages.
  [[nodiscard]] virtual std::string name() const = 0;
  /// Empty where there is none.
  [[nodiscard]] virtual std::string read_marker(const std::stop_token& stop) = 0;
  /// Also true where the destination is missing.
  [[nodiscard]] virtual bool is_empty(const std::stop_token& stop) = 0;
  virtual void write_marker(const std::string& text, const std::stop_token& stop) = 0;
  virtual void remove_marker() = 0;
  /// Keeps runs and other uploads out of the destination. Null where it has no lock.
  [[nodiscard]] virtual std::unique_ptr<DirectoryLock> lock() { return nullptr; }
  /// Whether it can hold symbolic links.
  [[nodiscard]] virtual bool has_links() { return false; }
  /// Uploads trials' files. Call it first, so that the record never names a missing file.
  virtual void deliver_trials(const UploadBatch& batch, const std::stop_token& stop) = 0;
  /// Replaces the record and its tables, and then removes dropped checkpoints and files.
  virtual void deliver_record(const UploadBatch& batch, const std::stop_token& stop) = 0;
};

/// Throws where it would overlap with storage.
[[nodiscard]] std::unique_ptr<Target> folder_target(const std::filesystem::path& upload,
                                                    const std::filesystem::path& experiment_dir);
/// Whether rclone takes `upload` for a remote, and not for a folder.
[[nodiscard]] bool is_remote(const std::string& upload);
[[nodiscard]] std::unique_ptr<Target> rclone_target(const std::string& remote,
                                                    const std::string& experiment_name);

}  // namespace tuned::tune::detail
