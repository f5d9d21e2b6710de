#pragma once

#include <tuned/tune/options.hpp>

namespace tuned::tune::detail {

/// Wraps `inner`, which may be empty, in the stop rules for a target and for plateaus.
[[nodiscard]] MakeScheduler with_stop_rules(const StopRules& rules, MakeScheduler inner);

/// Whether `scheduler` has stopped that trial at a target or a plateau, and not cut it short.
[[nodiscard]] bool has_reached_an_end(const Scheduler& scheduler, int trial_id);

/// Cuts each trial short at `iteration`, or never for 0.
[[nodiscard]] MakeScheduler stop_at(int iteration);

}  // namespace tuned::tune::detail
