#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include "tune/storage/transfer/scratch.hpp"

namespace tuned::tune::detail {

/// Appends one attempt's log on its node to the trial's log in storage. Past `max_bytes`, that
/// keeps its start (half the limit) and its end (at least a quarter). Members throw.
class LogCopy {
 public:
  /// `scratch` must outlive it. `is_first` says that there is no `target` yet.
  LogCopy(Scratch& scratch, std::string name, std::filesystem::path target, bool is_first,
          std::uint64_t max_bytes);

  /// Appends what the log has gained.
  void follow(const std::stop_token& stop);
  /// Appends the rest, and verifies it. False where the node has no such log.
  bool finish(const std::stop_token& stop);
  void remove_from_node(const std::stop_token& stop) const;
  /// The end of this attempt's log, as far as it has arrived.
  [[nodiscard]] std::string tail(std::size_t max_bytes) const;

 private:
  /// Calls `read` with a function that appends. False where it stopped at the limit.
  bool append(const std::function<void(const Scratch::Take&)>& read);
  bool append_gain(const std::stop_token& stop);
  /// Drops all after the start, and goes on near the end of the node's log.
  void cut(const std::stop_token& stop);
  /// Whether the log is still hard-linked. Drops the link once the log has grown too long.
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
