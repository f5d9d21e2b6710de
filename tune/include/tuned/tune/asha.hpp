#pragma once

#include <tuned/tune/scheduler.hpp>

namespace tuned::tune {

struct AshaOptions {
  int min_iterations = 1;       ///< The first rung. No trial is stopped before it.
  double reduction_factor = 3;  ///< Each rung is this many times the last, and one in so many pass.
  /// False: a trial that is not among the best so far is stopped. True: it is paused, and goes on
  /// if later trials do worse. That wastes fewer iterations, and needs checkpoints.
  bool pause = false;
};

/// Asynchronous successive halving (Li et al., 2020). A value that is not finite never passes.
MakeScheduler asha(AshaOptions options = {});

}  // namespace tuned::tune
