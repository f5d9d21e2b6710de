#include "tune/analysis/confirmation.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "runtime/base/text.hpp"
#include "tune/analysis/best.hpp"
#include "tune/analysis/failures.hpp"

namespace tuned::tune::detail {
namespace {

/// Between these, the square root of the trials: the more there are, the more luck is at the top.
constexpr double min_finalists = 3;
constexpr double max_finalists = 6;
constexpr std::size_t max_reserves = 12;

std::vector<const TrialResult*> best_first(const std::vector<TrialResult>& trials,
                                           const Setup& setup) {
  std::vector<const TrialResult*> sorted;
  sorted.reserve(trials.size());
  for (const TrialResult& trial : trials) sorted.push_back(&trial);
  std::ranges::stable_sort(sorted, {},
                           [&setup](const TrialResult* trial) { return rank_of(*trial, setup); });
  return sorted;
}

bool is_the_baseline(const TrialResult& trial, const Setup& setup) {
  return setup.baseline.size() > 0 && trial.params == setup.baseline;
}

std::string interval_text(const Interval& interval) {
  return fmt::format("{:.5g} (95% interval {:.5g} to {:.5g})", interval.mean, interval.low,
                     interval.high);
}

std::string gain_text(const Confirmation& confirmation) {
  if (!confirmation.baseline_id) return {};
  if (confirmation.baseline_id == confirmation.trial_id)
    return "\nNo gain was shown: the baseline won.";
  if (!confirmation.gain)
    return "\nNo gain was measured, since the baseline failed or broke a constraint.";
  return fmt::format(confirmation.shows_a_gain()
                         ? fmt::runtime("\nIts gain on the baseline, trial {}, is {}.")
                         : fmt::runtime("\nNo gain was shown on the baseline, trial {}: the "
                                        "difference of {} may be noise."),
                     *confirmation.baseline_id, interval_text(*confirmation.gain));
}

std::size_t num_finalists(const std::vector<TrialResult>& trials) {
  return static_cast<std::size_t>(
      std::clamp(std::sqrt(static_cast<double>(trials.size())), min_finalists, max_finalists));
}

std::vector<int> best_settings(const std::vector<TrialResult>& trials, const Setup& setup,
                               std::size_t wanted) {
  const std::vector<const TrialResult*> sorted = best_first(trials, setup);
  std::vector<int> ids;
  std::vector<Params> settings;
  for (const TrialResult* trial : sorted) {
    const Rank rank = rank_of(*trial, setup);
    if (ids.size() == wanted || !rank.can_win()) break;
    if (rank.is_partial != rank_of(*sorted.front(), setup).is_partial) break;
    if (is_the_baseline(*trial, setup) || has_only_failed_runs(*trial, setup.score) ||
        std::ranges::count(settings, trial->params) > 0) {
      continue;
    }
    ids.push_back(trial->id);
    settings.push_back(trial->params);
  }
  return ids;
}

}  // namespace

std::vector<int> finalists_of(const std::vector<TrialResult>& trials, const Setup& setup) {
  return best_settings(trials, setup, num_finalists(trials));
}

std::vector<int> reserves_of(const std::vector<TrialResult>& trials, const Setup& setup) {
  if (setup.constraints.empty()) return {};
  const std::size_t finalists = num_finalists(trials);
  const std::vector<int> ids = best_settings(trials, setup, finalists + max_reserves);
  std::vector<int> reserves;
  for (std::size_t at = finalists; at < ids.size(); ++at) {
    const TrialResult& trial = trials.at(static_cast<std::size_t>(ids[at]));
    if (!trial.cloned_from || trial.rerun_of) reserves.push_back(trial.id);
  }
  return reserves;
}

std::optional<int> baseline_of(const std::vector<TrialResult>& trials, const Setup& setup) {
  for (const TrialResult* trial : best_first(trials, setup)) {
    const bool has_run = trial->ranked && trial->state != TrialState::failed &&
                         trial->metrics.contains(setup.metric);
    const bool is_feasible = setup.violation(trial->metrics) == 0;
    if (has_run && is_feasible && is_the_baseline(*trial, setup)) return trial->id;
  }
  return std::nullopt;
}

std::optional<TrialResult> winner_of(const std::vector<TrialResult>& trials, const Setup& setup,
                                     const std::optional<Confirmation>& confirmation) {
  if (!confirmation) return best_of(trials, setup);
  if (finds_no_winner(confirmation)) return std::nullopt;
  return trials.at(static_cast<std::size_t>(confirmation->trial_id));
}

std::string confirmation_text(const Confirmation& confirmation, const std::string& metric) {
  if (finds_no_winner(confirmation)) {
    return "No trial is best: in fresh runs, each finalist broke a constraint or failed. Loosen "
           "the constraints, or raise num_samples.";
  }
  return fmt::format(
      "In {} fresh runs, trial {} has a mean {} of {}.{}{}", confirmation.runs,
      confirmation.trial_id, printable(metric), interval_text(confirmation.value),
      gain_text(confirmation),
      confirmation.reuses_instances
          ? "\nThese were the search's own instances. Add `holdout` to measure it on others."
          : "");
}

}  // namespace tuned::tune::detail
