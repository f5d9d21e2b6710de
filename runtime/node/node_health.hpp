#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

namespace tuned::runtime {

/// Decides whether a node is fit for new work.
class NodeHealth {
 public:
  static constexpr int max_failed_starts = 3;
  /// After this long the node takes work again: only a start can show that such a fault is over.
  static constexpr int seconds_out_of_service = 10;

  /// Takes the result of find_fault() on the node's state folder.
  void on_check(std::optional<std::string> fault) {
    // A lasting fault accounts for the failed starts. A brief one may be a start's own doing, as
    // where its download fills the disk, and is then removed.
    if (!fault && std::exchange(seconds_found_, 0) > 1) on_started();
    found_ = std::move(fault);
  }
  /// Counts a failed start whose cause lies in the node, and not in the work.
  void on_failed_start(const std::string& cause) {
    if (++failed_starts_ < max_failed_starts) return;
    last_cause_ = cause.substr(0, cause.find_last_not_of('.') + 1);
    seconds_left_ = seconds_out_of_service;
  }
  void on_started() { failed_starts_ = seconds_left_ = 0; }
  void on_second() {
    seconds_left_ = std::max(seconds_left_ - 1, 0);
    if (found_) ++seconds_found_;
  }

  /// Why the node takes no work. Empty if it is healthy.
  [[nodiscard]] std::string fault() const {
    return found_.value_or(seconds_left_ > 0 ? "its last workers " + last_cause_ : "");
  }

 private:
  std::optional<std::string> found_;
  int seconds_found_ = 0;
  int failed_starts_ = 0;  ///< In a row.
  int seconds_left_ = 0;
  std::string last_cause_;
};

}  // namespace tuned::runtime
