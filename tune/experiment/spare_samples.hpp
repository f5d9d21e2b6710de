#pragma once

#include <optional>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// A finite space may run out before `num_samples` does. The spare samples then go to the points
/// that only unranked trials have tried. Gives the ids of those, the best first.
[[nodiscard]] std::vector<int> trials_to_rerun(const std::vector<TrialResult>& trials,
                                               const Setup& setup);

/// A trial of the baseline, where only unranked ones have tried it. It runs again in any case.
[[nodiscard]] std::optional<int> baseline_to_rerun(const std::vector<TrialResult>& trials,
                                                   const Setup& setup);

}  // namespace tuned::tune::detail
