#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <tuned/tune/results.hpp>
#include <tuned/tune/scheduler.hpp>
#include <tuned/tune/searcher.hpp>
#include <tuned/tuned.hpp>
#include <vector>

namespace tuned::tune {

/// When to stop short of `num_samples` or `max_iterations`. A count of 0 turns its rule off.
struct StopRules {
  /// Ends the experiment once a trial's metric is at least this good.
  std::optional<double> target{};
  /// Ends the experiment once so many trials in a row have brought no gain on the best.
  int plateau_trials = 0;
  /// Stops a trial once so many iterations in a row have brought no gain on its own best.
  int plateau_iterations = 0;
  double min_gain = 0;  ///< A gain is an improvement by more than this.
  /// Ends the experiment once so many trials have failed in the same way, and none has a result.
  int same_failures = 10;
  /// Ends the run once so many of its trials have failed. The next run resumes the unfinished ones.
  int failures = 0;
};

/// Which of a trial's checkpoints storage keeps. The newest and the scored one always stay.
struct KeepCheckpoints {
  static constexpr int all = -1;  ///< For `count`.

  int count = 1;
  std::string metric{};        ///< Keeps the best `count` by this metric. Empty: the newest.
  std::optional<Mode> mode{};  ///< Required, unless `metric` is an objective or "loss".
};

struct Options {
  static constexpr int no_limit = -1;  ///< For `num_samples` and `max_failures`.
  static constexpr int unset = std::numeric_limits<int>::min();

  std::string name{};  ///< Empty: a new experiment. The name of an existing one continues it.
  std::filesystem::path storage = "tuned_results";  ///< A path of the job's program.
  std::string metric = "loss";
  std::optional<Mode> mode{};  ///< Required, unless the metric is "loss": then `min`.
  Score score = Score::last;
  /// Unset: 1, or with a `time_budget` as many as fit into it, until a finite space has been tried.
  int num_samples = unset;
  int max_concurrent_trials = 0;  ///< 0: as many as fit.
  int max_iterations = 0;         ///< 0: no limit.
  int max_failures = 0;           ///< Restarts of one trial; the loss of a node is not counted.
  bool reuse_actors = false;      ///< Whether one process may run one trial after another.
  bool allow_repeats = false;     ///< For noisy objectives: a point may be tried again.
  std::optional<std::uint64_t> seed{};
  MakeSearcher searcher{};    ///< Empty: auto_search().
  MakeScheduler scheduler{};  ///< Empty: every trial runs to its end.
  Resources resources{};      ///< Of the trial's own process.
  Placement placement{};      ///< Likewise.
  Env env{};
  /// Runs on the thread of run(), once all of a finished trial's files are in storage.
  std::function<void(const TrialResult&)> after_sync{};
  /// Reserved together with `resources`, for the actors and tasks that a trial starts.
  std::vector<Resources> bundles{};
  Strategy strategy = Strategy::pack;  ///< How a trial's bundles are spread over nodes.
  /// Iterations between checkpoints; 0 for none. One is also taken when a trial is told to return.
  int checkpoint_every = 1;
  bool quiet = false;  ///< No progress on standard error.
  /// A folder of the job's program, or an rclone remote such as "s3:bucket/prefix", in which the
  /// experiment is mirrored under its name. Empty: nowhere.
  std::string upload{};
  StopRules stop{};
  /// A trial that has run for this long is ended, and has failed. Zero: no limit.
  std::chrono::duration<double> trial_timeout{};
  /// The experiment ends once it has run for this long, in all its runs together. Zero: no limit.
  std::chrono::duration<double> time_budget{};
  /// Ranks the trials from before a change of code, `env` or `max_iterations` with the new ones.
  bool accept_earlier = false;
  bool retry_failed = false;  ///< Runs the failed trials of earlier runs again.
  /// The setting to beat, such as the program's defaults: a whole point of the space. It runs
  /// first.
  Params baseline{};
  /// Fresh runs of the winner and the baseline after the search; 0 for none. Unset: 10 where the
  /// metric is "wall_s" or "cpu_s", and otherwise none.
  int confirm = unset;
  /// Experiments' folders, Optuna's SQLite files or CSV tables. Their results guide the search.
  std::vector<std::filesystem::path> learn_from{};
  /// In place of `metric` and `mode`. The first breaks ties, and stands where one value is needed.
  std::vector<Objective> objectives{};
  std::vector<Constraint> constraints{};  ///< On a trial's scored metrics.
  KeepCheckpoints keep_checkpoints{};
};

}  // namespace tuned::tune
