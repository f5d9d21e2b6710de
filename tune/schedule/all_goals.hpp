#pragma once

#include <memory>
#include <tuned/tune/scheduler.hpp>

namespace tuned::tune::detail {

/// Lets schedulers that rank by one value judge by all objectives and constraints: it makes one for
/// each objective, and stops a trial only once all have given it up and another trial dominates
/// it. With one goal, this is `make(setup)`. They may pause and resume, but not clone.
[[nodiscard]] std::unique_ptr<Scheduler> judging_all_goals(const Setup& setup,
                                                           const MakeScheduler& make);

}  // namespace tuned::tune::detail
