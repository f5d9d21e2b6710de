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
    doubt_ = was_answered ? std::max(doubt_ - 1, 0) : std::min(doubt_ + 1, most_doubt);
    waits_to_skip_ = was_answered ? 0 : (1 << doubt_) - 1;
  }

 private:
  static constexpr int most_doubt = 8;

  int doubt_ = 0;
  int waits_to_skip_ = 0;
};

}  // namespace tuned::net
