#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <tuned/tune/params.hpp>
#include <vector>

namespace tuned::tune {

enum class Mode { min, max };

/// One of several metrics to optimize together.
struct Objective {
  std::string metric;
  Mode mode = Mode::min;
};

enum class Relation { below, at_most, at_least, above };

/// A bound on a metric. A trial that breaks it, or lacks the metric, is never best.
struct Constraint {
  std::string metric;
  Relation relation = Relation::at_most;
  double bound = 0;
};

/// Which of a trial's iterations stands for it.
enum class Score {
  last,
  best,
  full,  ///< The last, and a trial that was stopped is never best: its value covers only a part.
};
/// `stopped` is by the scheduler, a stop rule or the budget; a trial that reaches `max_iterations`
/// has `completed`.
enum class TrialState { pending, running, paused, completed, stopped, failed };

struct TrialResult {
  int id = 0;
  TrialState state = TrialState::pending;
  Params params;
  int iteration = 0;  ///< The scored one, from 1.
  Metrics metrics;    ///< The newest value under each name, as of that iteration.
  int attempts = 0;
  std::string node;  ///< Name of the node of the last attempt.
  std::string error;
  std::filesystem::path dir;                        ///< In storage.
  std::optional<std::filesystem::path> checkpoint;  ///< That of `iteration`, in storage.
  std::optional<int> cloned_from;                   ///< The trial whose checkpoint it began with.
  /// Stopped by a scheduler or the time budget. A target or a plateau is an end, and does not
  /// count.
  bool cut_short = false;
  /// False where it ran before a change of code, `env` or `max_iterations`, and its result has not
  /// been found to stand. It then guides the search, but is never best.
  bool ranked = true;
  std::optional<int> rerun_of{};  ///< The trial from before such a change that it measures again.
  bool outside = false;  ///< The space has changed and lacks its point, so it is not ranked.

  template <class Archive>
  void serialize(Archive& archive) {
    archive(id, state, params, iteration, metrics, attempts, node, error, dir, checkpoint,
            cloned_from, cut_short, ranked, rerun_of, outside);
  }
};

/// A mean, and the ends of its 95% confidence interval.
struct Interval {
  double mean = 0;
  double low = 0;
  double high = 0;
};

/// The winner as measured after the search, in runs that played no part in choosing a finalist.
struct Confirmation {
  int trial_id = 0;  ///< The winner: the finalist that won the race, or the baseline.
  int runs = 0;      ///< Of the winner, and as many of the baseline.
  Interval value{};  ///< Of the metric.
  std::optional<int> baseline_id{};
  /// The paired difference in the metric's unit: above 0 where the winner is better, and all 0
  /// where the baseline won. Unset without a baseline, or where a run of that failed.
  std::optional<Interval> gain{};
  bool reuses_instances = false;  ///< A search file has `instances`, but no `holdout`.

  [[nodiscard]] bool shows_a_gain() const { return gain && gain->low > 0; }
};

struct Setup;

namespace detail {
class Run;
}  // namespace detail

class Results {
 public:
  /// Among ranked trials with a finite metric; never a failed one. By Score::last, one that was cut
  /// short is best only where none ran to its end. Throws `not_found`, with the commonest error,
  /// where there is none.
  /// With a confirmation(), it is the winner of that, with its metrics from the search. There is
  /// none where every finalist broke a constraint in its fresh runs.
  [[nodiscard]] TrialResult best() const;
  /// The trials that could be best and that no other beats on all objectives, in the order of the
  /// first objective. Empty where there is none, and best() then says why.
  [[nodiscard]] std::vector<TrialResult> pareto_front() const;
  /// In the order of their ids, those of earlier runs under the same name included.
  [[nodiscard]] const std::vector<TrialResult>& trials() const& { return trials_; }
  [[nodiscard]] std::vector<TrialResult> trials() const&& { return trials_; }
  /// Its last part is the experiment's name.
  [[nodiscard]] std::filesystem::path dir() const { return dir_; }
  /// Why there are fewer trials than were asked for, or what else was amiss; otherwise empty.
  [[nodiscard]] std::string note() const { return note_; }
  /// Unset where the option `confirm` is off, or nothing could be confirmed.
  [[nodiscard]] std::optional<Confirmation> confirmation() const;

 private:
  friend class detail::Run;

  std::filesystem::path dir_;
  std::shared_ptr<const Setup> setup_;
  std::vector<TrialResult> trials_;
  std::string note_;
  std::optional<Confirmation> confirmation_;
};

}  // namespace tuned::tune
