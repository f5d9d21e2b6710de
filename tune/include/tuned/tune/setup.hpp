// What searchers and schedulers are told.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <tuned/tune/results.hpp>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::tune {

/// The space, metric, mode, budget and seed of one experiment. It outlives the searcher and the
/// scheduler that are made from it.
struct Setup {
  Space space{};
  std::string metric = "loss";
  Mode mode = Mode::min;
  int num_trials = 1;      ///< `num_samples` times the size of the space's grid. 0: no limit.
  int max_iterations = 0;  ///< 0: no limit.
  int max_concurrent_trials = 0;  ///< 0: as many as fit.
  bool allow_repeats = false;
  std::uint64_t seed = 0;  ///< The user's, or one drawn when the experiment first ran.
  Score score = Score::last;
  Params baseline{};                    ///< The first trial's parameters, or empty.
  std::vector<Objective> objectives{};  ///< Empty, or the first is `metric` and `mode`.
  std::vector<Constraint> constraints{};

  /// `value` of the metric, turned so that lower is better. One that is not finite is +infinity.
  [[nodiscard]] double cost(double value) const;
  /// Likewise, of a trial's scored value. +infinity where it failed, has none by `score`, lacks
  /// another objective or breaks a constraint.
  [[nodiscard]] double cost(const TrialResult& trial) const;
  /// Likewise for each objective, or for the metric alone. +infinity for one that is missing.
  [[nodiscard]] std::vector<double> costs(const Metrics& metrics) const;
  /// The sum of how far each constraint is broken, as a share of its bound. 0 where all hold, and
  /// +infinity where an objective or a constraint has no finite value.
  [[nodiscard]] double violation(const Metrics& metrics) const;
};

/// The end of one iteration of one trial.
struct Report {
  int trial_id = 0;
  int iteration = 0;              ///< From 1.
  std::optional<double> value{};  ///< The experiment's metric, where this report holds it.
  Metrics metrics{};              ///< All that this report holds.
  double seconds = 0;             ///< How long the trial has run, up to here.
};

/// Follows an experiment. One object's members are called one at a time, from any thread.
/// What one of them throws ends the experiment, and run() throws it.
///
/// An experiment that continues first replays its record: the starts, reports and ends, in the
/// order in which they were recorded. So a listener has no state to save. To a scheduler, a trial
/// that is not `ranked` looks like one that never ran.
class Listener {
 public:
  Listener() = default;
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  virtual ~Listener() = default;

  /// Once for each trial, in the order of ids, with the parameters that it starts with, whoever
  /// chose them. It is pending until on_end. A searcher hears of no trial that is `outside`.
  virtual void on_start(int /*trial_id*/, const Params& /*params*/) {}
  /// Follows on_start for a trial that goes on from another's checkpoint. Where there is one, its
  /// first report is that checkpoint's iteration, with the other's metrics. A searcher also hears
  /// this of a trial that measures another again, which does not count among `num_samples` either.
  virtual void on_clone(int /*trial_id*/, int /*source_id*/) {}
  /// Once for each trial that has completed, been stopped or failed for good. One with no
  /// attempts never ran, and says nothing of its parameters.
  virtual void on_end(const TrialResult& /*trial*/) {}
};

}  // namespace tuned::tune
