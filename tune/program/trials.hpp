// The ways in which a trial is made of runs of the command. Each throws where it fails.
#pragma once

#include "tune/program/arguments/placeholders.hpp"
#include "tune/program/execution.hpp"
#include "tune/trainable/attempt.hpp"

namespace tuned::program {

/// One attempt of a trial, on its worker.
struct CommandTrial {
  tune::Trial& trial;
  tune::detail::Attempt& attempt;
  const Spec& spec;
  tune::detail::TrialFolder& folder;
  bool has_timed_out = false;

  /// The instance and the seed of a trial that makes one run.
  [[nodiscard]] Run only_run() const;
  /// Fills in the templates and the command. `start_iteration` is 0 where it starts afresh.
  [[nodiscard]] Child::Start prepare(const Run& run, int start_iteration) const;
  [[nodiscard]] Reader::FirstUnit first_unit() const;
  /// For a run that starts now.
  [[nodiscard]] std::optional<double> time_limit_s() const;
  /// Whether the run has used up the trial's time. If so, sets `has_timed_out`.
  [[nodiscard]] bool times_out(const Execution::Ending& ending);
  /// Whether the run gave no result. Unless there is a failure_value for that, it throws why.
  [[nodiscard]] bool has_failed(Execution& execution, bool has_the_metric, const Run& run) const;
};

/// The fault of a command that speaks the protocol, and has not reported the metric.
[[nodiscard]] std::string unreported(const Spec& spec);

void follow_one_run(CommandTrial& self);
/// For Spec::keeps_process.
void follow_kept_process(CommandTrial& self);
void average_runs(CommandTrial& self, const std::vector<Run>& runs);

}  // namespace tuned::program
