#pragma once

#include <cmath>

namespace tuned::tune::detail {

/// Stretches one end of the unit range and shrinks the other, by multiplying the odds x / (1 - x).
/// A cost often changes fastest near one end, such as a weight decay near 0 or a momentum near 1,
/// where one length for the whole axis would blur it (Snoek et al., 2014).
class AxisWarp {
 public:
  /// 0 changes no coordinate, even outside the unit range. Above 0, the lower end is stretched.
  explicit AxisWarp(double log_factor = 0) : factor_(std::exp(log_factor)) {}

  [[nodiscard]] double of(double x) const { return factor_ * x / divisor(x); }
  [[nodiscard]] double slope(double x) const { return factor_ / (divisor(x) * divisor(x)); }

 private:
  [[nodiscard]] double divisor(double x) const { return 1 + (factor_ - 1) * x; }

  double factor_;
};

}  // namespace tuned::tune::detail
