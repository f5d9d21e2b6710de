#pragma once

#include <algorithm>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "tune/analysis/best.hpp"
#include "tune/experiment/progress/progress.hpp"

namespace tuned::tune::detail {

constexpr std::size_t max_best_rows = 5;

/// Counts a finished trial, and keeps it among the best where it belongs there.
inline void count_finished(Progress& progress, const std::vector<TrialResult>& trials, int trial_id,
                           const Setup& setup) {
  const TrialResult& trial = trials.at(static_cast<std::size_t>(trial_id));
  if (trial.state == TrialState::failed) {
    ++progress.failed;
    if (trial.ranked) progress.last_error = trial.error;
    return;
  }
  ++(trial.state == TrialState::completed ? progress.completed : progress.stopped);
  const Rank rank = rank_of(trial, setup);
  if (!rank.can_win()) return;
  const auto is_worse = [&](const Progress::Row& row) {
    const Rank other = rank_of(trials[static_cast<std::size_t>(row.id)], setup);
    return std::pair(other, row.id) > std::pair(rank, trial.id);
  };
  const auto place = std::ranges::find_if(progress.best, is_worse);
  if (place == progress.best.end() && progress.best.size() == max_best_rows) return;
  progress.best.insert(place, {trial.id, trial.state, trial.iteration,
                               trial.metrics.at(setup.metric), trial.params, trial.cut_short});
  if (progress.best.size() > max_best_rows) progress.best.pop_back();
}

}  // namespace tuned::tune::detail
