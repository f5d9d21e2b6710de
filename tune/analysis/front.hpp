// The trials that no other beats on all objectives.
#pragma once

#include <filesystem>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// Among the trials that can win, in the order of their ranks. One that was cut short, or whose
/// runs all failed, is on it only where all are such.
[[nodiscard]] std::vector<TrialResult> front_of(const std::vector<TrialResult>& trials,
                                                const Setup& setup);

/// The same for the experiment in `dir`, less the trials for which there is a refusal_of().
[[nodiscard]] std::vector<TrialResult> certain_front_of(const std::vector<TrialResult>& trials,
                                                        const Setup& setup,
                                                        const std::filesystem::path& dir);

}  // namespace tuned::tune::detail
