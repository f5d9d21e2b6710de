#pragma once

#include <string>
#include <tuned/tune/scheduler.hpp>

namespace tuned::tune::detail {

/// What a scheduler counts in place of iterations.
struct SchedulerClock {
  std::string metric;  ///< A reported one, "time_total_s" or "training_iteration".
  double tick = 1;     ///< So much of it is one iteration to the scheduler.
  int max_ticks = 0;   ///< The scheduler's `max_iterations`. It stops no trial.
};

[[nodiscard]] MakeScheduler on_clock(SchedulerClock clock, MakeScheduler inner);

}  // namespace tuned::tune::detail
