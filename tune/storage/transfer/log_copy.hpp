#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "tune/storage/transfer/scratch.hpp"

namespace tuned::tune::detail {

/// Brings one attempt's log home, to the end of the trial's. That stays within `max_bytes`: its
/// first half is then the start, and at least a quarter the end. Members throw.
class LogCopy {
 public:
  /// `scratch` must outlive it. `is_first` says that there is no `target` yet.
  LogCopy(Scratch& scratch, std::string name, std::filesystem::path target, bool is_first,
          std::uint64_t max_bytes);

  /// Appends what the log has gained.
  void follow(const std::stop_token& stop);
  /// The rest, checked. False where the node has no such log.
  bool finish(const std::stop_token& stop);
  void remove_from_node(const std::stop_token& stop) const;
  /// The end of what has arrived of this attempt's.
  [[nodiscard]] std::string tail(std::size_t max_bytes) const;

 private:
  /// Gives `read` the way to append. False where it stopped at the limit.
  bool append(const std::function<void(const Scratch::Take&)>& read);
  bool append_gain(const std::stop_token& stop);
  /// Drops all after the start, and goes on near the end of the node's log.
  void cut(const std::stop_token& stop);
  /// Gives up a link to a log that has grown too long.
  bool stays_linked();

  Scratch& scratch_;
  std::string name_;
  std::filesystem::path target_;
  bool may_share_;  ///< The node's own file can still become `target_`.
  std::uint64_t max_bytes_;
  Scratch::Progress progress_;
  bool is_linked_ = false;
  bool is_moved_ = false;
  bool is_cut_ = false;
};

}  // namespace tuned::tune::detail
