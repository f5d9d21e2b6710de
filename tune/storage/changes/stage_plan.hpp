// Decides what becomes of the trials from before a change, and of failed ones.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/tune/setup.hpp>
#include <vector>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

struct RecordedTrial {
  TrialResult result;
  int revision = 0;
  int checkpoint = 0;  ///< The iteration of its newest checkpoint, or 0.
  /// Its last attempt had other timeouts, or other rules for what a failed run is and counts as.
  bool had_other_limits = false;
  bool has_failed_runs = false;  ///< Set only with `had_other_limits`.
  bool has_files_in_doubt = false;
  bool is_revived = false;  ///< See trials_to_revive().
};

/// How another revision differs from the current one.
struct EarlierRevision {
  bool has_same_code = false;  ///< Only `max_iterations` differs.
  int max_iterations = 0;
};

/// The record and the run's options, as a stage begins.
struct StageInput {
  Setup setup{};                        ///< Its metric, mode, score and `max_iterations`.
  std::vector<RecordedTrial> trials{};  ///< By id.
  std::map<int, EarlierRevision> earlier{};
  std::optional<int> earlier_best{};  ///< As the current revision began.
  std::function<int(int trial_id)> last_iteration{};
  proto::Open request{};  ///< With the run's options.
  bool is_first = true;   ///< Of this run.
};

/// To be done in this order, and recorded atomically. The plan follows from the record alone, so a
/// run that is killed at any point leaves the next one the same plan.
struct StagePlan {
  /// A trial that measures the earlier best again. It runs alone, and then another stage follows.
  struct Rerun {
    int id = 0;  ///< One past the last trial's where it is new.
    int source = 0;
    bool from_checkpoint = false;
    int stop_at = 0;  ///< Where the source was cut short, or 0.
  };

  std::vector<int> dropped;      ///< Unfinished reruns that are no longer needed.
  std::map<int, bool> reopened;  ///< By id: whether it starts afresh.
  std::set<int> merged;          ///< Revisions whose results are accepted.
  std::optional<Rerun> rerun;
  std::string verdict;  ///< The reruns' conclusion in words, if there is one.
};

[[nodiscard]] StagePlan plan_stage(const StageInput& input);

/// Whether it has finished with a value of its own: not one that stands in for failed runs.
[[nodiscard]] bool has_result(const TrialResult& trial, const Setup& setup);

/// The id of the best trial of each revision that has one.
[[nodiscard]] std::map<int, int> best_by_revision(const std::vector<RecordedTrial>& trials,
                                                  const Setup& setup);

/// `best`, or the best of its revision that can repeat its value. Without its checkpoint a clone
/// cannot, since it began with other parameters.
[[nodiscard]] int trial_to_measure(const std::vector<RecordedTrial>& trials, int best,
                                   const Setup& setup, bool keeps_checkpoints);

/// The cut-short trials that may win after a change of the space, constraints or objectives, since
/// the reason to stop them is gone. Both lists have all trials, by id.
[[nodiscard]] std::vector<int> trials_to_revive(const std::vector<TrialResult>& before,
                                                const Setup& old_setup,
                                                const std::vector<TrialResult>& after,
                                                const Setup& setup);

/// Whether one or two new values reproduce `earlier`. A single one must be within `noise`, a share.
[[nodiscard]] bool repeats(double earlier, const std::vector<double>& values, double noise);

}  // namespace tuned::tune::detail
