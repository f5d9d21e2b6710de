// Who takes part in a confirmation, and what its result means.
#pragma once

#include <optional>
#include <string>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// Confirmation::trial_id where the fresh runs broke the constraints, so that no trial is best.
constexpr int no_winner = -1;

[[nodiscard]] inline bool finds_no_winner(const std::optional<Confirmation>& confirmation) {
  return confirmation && confirmation->trial_id == no_winner;
}

/// The ids of the best few trials, the best first: one for each setting other than the baseline.
[[nodiscard]] std::vector<int> finalists_of(const std::vector<TrialResult>& trials,
                                            const Setup& setup);

/// Likewise the next ones, where there are constraints. The best tend to lie at a constraint's
/// bound, so all finalists may have met it by luck.
[[nodiscard]] std::vector<int> reserves_of(const std::vector<TrialResult>& trials,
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
