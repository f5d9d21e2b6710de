#pragma once

#include <functional>
#include <span>
#include <vector>

namespace tuned::tune::detail {

struct Box {
  std::vector<double> low;
  std::vector<double> high;
};

/// An objective: returns its value at `x`, and fills in its gradient.
using Slope = std::function<double(std::span<const double> x, std::span<double> gradient)>;

/// The lowest point that L-BFGS reaches from `start`, within the box and about so many calls.
[[nodiscard]] std::vector<double> descend(const Slope& slope, std::vector<double> start,
                                          const Box& box, int max_calls, double tolerance);

}  // namespace tuned::tune::detail
