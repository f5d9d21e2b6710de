// Who takes part in a confirmation, and what its result means.
#pragma once

#include <optional>
#include <string>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// The ids of the best few trials, the best first: one for each setting other than the baseline.
[[nodiscard]] std::vector<int> finalists_of(const std::vector<TrialResult>& trials,
                                            const Setup& setup);

/// The id of the ranked trial that stands for the baseline. Nothing where none has a result.
[[nodiscard]] std::optional<int> baseline_of(const std::vector<TrialResult>& trials,
                                             const Setup& setup);

/// The confirmation's winner, or without one the best-ranked trial. `trials` are in order of ids.
[[nodiscard]] std::optional<TrialResult> winner_of(const std::vector<TrialResult>& trials,
                                                   const Setup& setup,
                                                   const std::optional<Confirmation>& confirmation);

/// The result in sentences, one on each line.
[[nodiscard]] std::string confirmation_text(const Confirmation& confirmation,
                                            const std::string& metric);

}  // namespace tuned::tune::detail
