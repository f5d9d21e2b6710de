#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <utility>

#include "tune/storage/changes/stage_plan.hpp"
#include "tune/storage/database/record.hpp"
#include "tune/storage/files/experiment_lock.hpp"
#include "tune/storage/upload/mirror.hpp"

namespace tuned::tune::detail {

/// Makes an experiment's folder agree with its record, after a run that may have been cut short.
/// The trials and checkpoints that the record has lost go to `unrecorded/`. Throws.
void repair(Record& record, const std::filesystem::path& dir);

/// Brings an experiment's record and folder from the state that earlier runs left to what this run
/// needs. Its members throw, and leave it to the caller to commit.
class Continuation {
 public:
  /// Throws unless `wanted` may continue the experiment in `record`. Returns whether it changes the
  /// metric, mode or score, as it may while no trial has a result.
  [[nodiscard]] static bool check(Record& record, const proto::Identity& recorded,
                                  const proto::Identity& wanted, const std::filesystem::path& dir);

  /// Makes the revision to which this run belongs the current one. `record` must outlive it, and
  /// has begun a run with `request.code()`. `mirror` may be null.
  Continuation(Record& record, const ExperimentLock& lock, Mirror* mirror,
               const proto::Open& request, bool has_new_objective);

  [[nodiscard]] proto::Stage next_stage();
  /// Whether trials or their ranks have changed since the last call.
  [[nodiscard]] bool take_has_changed() { return std::exchange(has_changed_, false); }

 private:
  void change_space_and_goals(const proto::Open& request);
  void change_space(const proto::Open& request, const std::vector<TrialResult>& before);
  void choose_revision(const proto::Code& code, bool has_new_objective);
  void note_other_limits();
  void carry_out(const StagePlan& plan);
  void add_rerun(const StagePlan::Rerun& rerun);
  [[nodiscard]] std::string summary_of_reopened(const StagePlan& plan) const;

  Record& record_;
  Mirror* mirror_;
  std::filesystem::path dir_;        ///< For writes.
  std::filesystem::path shown_dir_;  ///< For messages.
  StageInput input_;
  std::set<std::string> other_limits_;  ///< Code versions with other rules for failed runs.
  std::string change_;                  ///< In words, until a stage has named it.
  std::string space_change_;            ///< Likewise.
  bool has_changed_ = false;
};

}  // namespace tuned::tune::detail
