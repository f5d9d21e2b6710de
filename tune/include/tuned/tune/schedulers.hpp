// The schedulers that come with tuned. Each stops a trial that it judges at a value that is not
// finite.
#pragma once

#include <string>
#include <tuned/tune/scheduler.hpp>
#include <vector>

namespace tuned::tune {

/// Stops a trial by its predicted final value and the uncertainty of that, from a model of the
/// completed trials' curves. It stops none before four have completed, and few where early
/// iterations say little. Needs neither checkpoints nor `max_iterations`.
MakeScheduler auto_schedule();

struct AshaOptions {
  int min_iterations = 1;       ///< The first rung. No trial is stopped before it.
  double reduction_factor = 3;  ///< Each rung is this many times the last, and one in so many pass.
  /// False: a trial that is not among the best so far is stopped. True: it is paused, and goes on
  /// if later trials do worse. That wastes fewer iterations, and needs checkpoints.
  bool pause = false;
};

/// Asynchronous successive halving (Li et al., 2020).
MakeScheduler asha(AshaOptions options = {});

struct HyperBandOptions {
  int min_iterations = 1;       ///< The first rung of the bracket that halves most often.
  double reduction_factor = 3;  ///< As for ASHA.
};

/// Brackets of successive halving that begin ever later (Li et al., 2018). Trials pause at each
/// rung until their bracket is there. Needs `max_iterations`.
MakeScheduler hyperband(HyperBandOptions options = {});

struct MedianOptions {
  int min_iterations = 1;  ///< No trial is stopped before it.
  int min_trials = 3;      ///< How many others must have reached an iteration.
};

/// Stops a trial whose best value is worse than the median of the others' means up to the same
/// iteration (Golovin et al., 2017).
MakeScheduler median_rule(MedianOptions options = {});

struct RaceOptions {
  int min_iterations = 5;  ///< The first test.
};

/// For trials that all make the same runs in the same order, and report the mean so far. Stops one
/// that a paired t-test finds worse than the best completed trial, as irace does.
MakeScheduler race(RaceOptions options = {});

struct PbtOptions {
  int interval = 4;        ///< Iterations between two selections.
  double quantile = 0.25;  ///< This share of the worst is replaced by clones of as many best.
  double resample = 0.25;  ///< The chance that a clone's parameter is drawn anew, and not nudged.
  /// Parameters that a clone keeps, such as those that give its checkpoint's shape.
  std::vector<std::string> frozen{};
  int burn_in = 0;  ///< No selection comes before this iteration.
  /// Whether a clone also replaces a trial that has failed, or reached a target or a plateau.
  bool refill = true;
};

/// Population-based training (Jaderberg et al., 2017), with `num_samples` trials as the population.
/// Needs checkpoints.
MakeScheduler pbt(PbtOptions options = {});

}  // namespace tuned::tune
