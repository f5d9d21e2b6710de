#pragma once

#include <algorithm>
#include <cmath>
#include <tuned/tune/setup.hpp>

#include "tune/report/progress.hpp"

namespace tuned::tune::detail {

constexpr std::size_t max_best_rows = 5;

/// Counts a finished trial, and keeps it among the best where it belongs there.
inline void count_finished(Progress& progress, const TrialResult& trial, const Setup& setup) {
  if (trial.state == TrialState::failed) {
    ++progress.failed;
    progress.last_error = trial.error;
    return;
  }
  ++(trial.state == TrialState::completed ? progress.completed : progress.stopped);
  const double cost = setup.cost(trial);
  const auto is_worse = [&](const Progress::Row& row) {
    return std::pair(setup.cost(*row.value), row.id) > std::pair(cost, trial.id);
  };
  const auto place = std::ranges::find_if(progress.best, is_worse);
  if (!std::isfinite(cost)) return;
  if (place == progress.best.end() && progress.best.size() == max_best_rows) return;
  progress.best.insert(place, {trial.id, trial.state, trial.iteration,
                               trial.metrics.at(setup.metric), trial.params});
  if (progress.best.size() > max_best_rows) progress.best.pop_back();
}

}  // namespace tuned::tune::detail
