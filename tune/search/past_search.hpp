#pragma once

#include <tuned/tune/params.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A result of another search. Its parameters may lie outside the space, or lack some of it.
struct PastTrial {
  Params params;
  double cost = 0;          ///< Lower is better. +infinity where it diverged.
  bool is_partial = false;  ///< It was stopped early, so it ranks behind those that were not.
};

/// Results that can be compared with each other. Only their order counts.
using PastSearch = std::vector<PastTrial>;

}  // namespace tuned::tune::detail
