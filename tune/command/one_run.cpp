#include "tune/command/iterations.hpp"
#include "tune/command/trials.hpp"

namespace tuned::command {
namespace {

using Kind = Execution::Ending::Kind;

/// A program that has reached max_iterations may be about to write its results and end.
constexpr double time_to_wrap_up_s = 5;
/// So may one that is stopped, or it may be about to fail. It gets a share of its time so far.
constexpr double share_when_stopped = 0.05;
constexpr double least_when_stopped_s = 0.02;

/// Reports until the run ends. Where the trial is told to end first, false unless the run then ends
/// by itself, with no further iteration.
bool follow(CommandTrial& self, Execution& execution, CheckpointFolder& checkpoints,
            Iterations& iterations) {
  const tune::detail::Attempt& attempt = self.attempt;
  bool has_hurried = false;
  for (auto rows = execution.next_rows(); !rows.empty(); rows = execution.next_rows()) {
    const bool has_state = !checkpoints.is_empty();
    if (has_state) execution.halt(rows);
    for (const tune::Metrics& row : rows) {
      // What the folder holds now is the state of the newest row alone.
      const bool may_save = has_state && &row == &rows.back();
      if (!iterations.add(row, may_save ? checkpoints.if_complete() : nullptr)) return false;
    }
    if (attempt.is_pausing()) return false;
    execution.go_on(rows.size());
    if (!attempt.is_over() || std::exchange(has_hurried, true)) continue;
    const double share_s =
        std::max(share_when_stopped * execution.run_time_s(), least_when_stopped_s);
    execution.hurry(attempt.is_at_limit() ? time_to_wrap_up_s
                                          : std::min(share_s, time_to_wrap_up_s));
  }
  return !attempt.is_over() || execution.finish().kind != Kind::out_of_time;
}

}  // namespace

void follow_one_run(CommandTrial& self) {
  tune::detail::Attempt& attempt = self.attempt;
  if (attempt.is_over()) return;  // It was restarted after its last iteration.
  CheckpointFolder checkpoints(self.folder.checkpoint_dir(), self.trial.checkpoint());
  const Child::Start start = self.prepare({}, self.trial.iteration());
  Execution execution(self.spec, start, self.time_limit_s());
  Iterations iterations(attempt, self.spec.reading.iteration);
  const bool has_run_its_course = follow(self, execution, checkpoints, iterations);
  Execution::Ending ending = execution.finish();
  if (!has_run_its_course) {
    std::erase_if(ending.metrics, [](const auto& metric) { return !is_measured(metric.first); });
    return attempt.finish(ending.metrics);
  }
  iterations.finish();
  if (self.times_out(ending)) return;
  const bool has_failed = self.has_failed(execution, self.trial.iteration() > 0, {});
  if (has_failed) ending.metrics[self.spec.reading.metric] = *self.spec.failure_value;
  if (self.spec.failure_value) ending.metrics["failed_runs"] = has_failed ? 1 : 0;
  const tune::Trial::Save save =
      has_failed ? nullptr : checkpoints.if_complete(iterations.owes_a_save());
  if (self.trial.iteration() == 0) {
    attempt.report(ending.metrics, save, true);
    return;
  }
  attempt.amend(ending.metrics);
  if (has_failed) attempt.score_last();
  if (save) attempt.save_again(save);
}

}  // namespace tuned::command
