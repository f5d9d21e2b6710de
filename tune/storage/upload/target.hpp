#pragma once

#include <filesystem>
#include <memory>
#include <stop_token>
#include <string>

#include "tune/storage/upload/parcel.hpp"

namespace tuned::tune::detail {

/// In a mirror. Its lines are the id of its experiment, and how many finished trials it has.
constexpr const char* marker_name = ".tuned-mirror";

/// The place of one experiment's mirror. Members wait, and throw.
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
  /// Also where it is missing.
  [[nodiscard]] virtual bool is_empty(const std::stop_token& stop) = 0;
  virtual void write_marker(const std::string& text, const std::stop_token& stop) = 0;
  virtual void remove_marker() = 0;
  /// Adds the trials' files, then replaces the record, and then removes dropped checkpoints: so
  /// the record never names what is not there.
  virtual void deliver(const Parcel& parcel, const std::stop_token& stop) = 0;
};

/// Throws where it would overlap with storage.
[[nodiscard]] std::unique_ptr<Target> folder_target(const std::filesystem::path& upload,
                                                    const std::filesystem::path& experiment_dir);
[[nodiscard]] std::unique_ptr<Target> rclone_target(const std::string& remote,
                                                    const std::string& experiment_name);

}  // namespace tuned::tune::detail
