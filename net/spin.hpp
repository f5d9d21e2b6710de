#pragma once

#include <algorithm>

namespace tuned::net {

/// Decides whether a thread spins before it sleeps. A spin fails where the peer is slow or lacks a
/// core, and wastes CPU. So each failure doubles the number of waits that skip spinning.
class Spin {
 public:
  /// Whether to spin this time. Call it once for each wait.
  [[nodiscard]] bool is_due() {
    if (waits_to_skip_ == 0) return true;
    --waits_to_skip_;
    return false;
  }

  void on_end(bool was_answered) {
    failures_ = was_answered ? std::max(failures_ - 1, 0) : std::min(failures_ + 1, most_failures);
    waits_to_skip_ = was_answered ? 0 : (1 << failures_) - 1;
  }

 private:
  static constexpr int most_failures = 8;

  int failures_ = 0;
  int waits_to_skip_ = 0;
};

}  // namespace tuned::net
