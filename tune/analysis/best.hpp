// The ranking of trials, used wherever a best trial is named or trials are listed.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <optional>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {

/// A trial's rank; lower is better. Costs are compared only between trials with equal flags.
struct Rank {
  bool lacks_value = true;
  bool is_earlier = false;  ///< It ran before a change of the code.
  bool is_partial = false;  ///< It is scored by its last value, and was cut short.
  double cost = INFINITY;
  std::vector<double> all_costs{};  ///< With several objectives, so that the best is on the front.

  [[nodiscard]] bool can_win() const { return !lacks_value && !is_earlier; }
  friend auto operator<=>(const Rank&, const Rank&) = default;
};

[[nodiscard]] inline Rank rank_of(const TrialResult& trial, const Setup& setup) {
  const double cost = setup.cost(trial);
  if (!std::isfinite(cost)) return {};
  // Even by Score::best, a trial that is cut short may owe its other objectives to that.
  if (setup.objectives.size() > 1)
    return {false, !trial.ranked, trial.cut_short, cost, setup.costs(trial.metrics)};
  // More iterations cannot spoil a best value, so by Score::best a short trial competes with all.
  return {false, !trial.ranked, trial.cut_short && setup.score == Score::last, cost};
}

/// Whether the trial ran to its end, and there breaks a constraint. Then it is no evidence that
/// another met the constraints when it was cut short.
[[nodiscard]] inline bool breaks_at_its_end(const TrialResult& trial, const Setup& setup) {
  const bool has_ended = trial.state == TrialState::completed || trial.state == TrialState::stopped;
  return has_ended && trial.ranked && !trial.cut_short && known_violation(setup, trial.metrics) > 0;
}

/// The best-ranked trial, the first on a tie; nothing where no trial can win.
[[nodiscard]] inline std::optional<TrialResult> best_of(const std::vector<TrialResult>& trials,
                                                        const Setup& setup) {
  const auto rank = [&setup](const TrialResult& trial) { return rank_of(trial, setup); };
  const auto best = std::ranges::min_element(trials, {}, rank);
  if (best == trials.end() || !rank(*best).can_win()) return std::nullopt;
  const auto breaks = [&setup](const TrialResult& trial) {
    return breaks_at_its_end(trial, setup);
  };
  if (rank(*best).is_partial && std::ranges::any_of(trials, breaks)) return std::nullopt;
  return *best;
}

}  // namespace tuned::tune::detail
