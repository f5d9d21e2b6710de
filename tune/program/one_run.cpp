#include "tune/program/conversation.hpp"
#include "tune/program/run_follower.hpp"

namespace tuned::program {
namespace {

RunFollower::End converse(CommandTrial& self, Execution& execution) {
  Conversation conversation(self, execution, Conversation::Mode::own_process, self.only_run());
  conversation.follow();
  const bool has_failed = execution.finish().kind == Execution::Ending::Kind::failed;
  return conversation.has_said_stop() && !has_failed ? RunFollower::End::stopped
                                                     : RunFollower::End::its_own;
}

}  // namespace

void follow_one_run(CommandTrial& self) {
  tune::detail::Attempt& attempt = self.attempt;
  make_checkpoint_folder(self.folder.checkpoint_dir(), self.trial.checkpoint());
  RunFollower follower(self);
  RunFollower::End end = follower.follow();
  Execution& execution = follower.execution();
  if (end == RunFollower::End::speaks) end = converse(self, execution);
  Execution::Ending ending = execution.finish();
  const bool is_over_budget = ending.kind == Execution::Ending::Kind::out_of_time &&
                              attempt.begin().has_budget_left_s() && attempt.time_left_s() <= 0;
  if (is_over_budget || (end == RunFollower::End::stopped && !attempt.is_pausing()))
    execution.reader().require_all_folds();
  if (is_over_budget && attempt.has_reached_its_end())
    attempt.doubt("its time ran out after its last iteration, before the command had finished.");
  if (end != RunFollower::End::stopped && self.times_out(ending)) return;
  add_earlier_attempts(attempt.begin(), ending.metrics);
  if (attempt.iteration() > 0 &&
      (attempt.is_pausing() || ending.kind == Execution::Ending::Kind::failed)) {
    // For the next attempt: only a program's end shows the memory of its children that have ended.
    attempt.amend({{"peak_memory_bytes", ending.metrics.at("peak_memory_bytes")}});
  }
  if (end == RunFollower::End::stopped) {
    std::erase_if(ending.metrics, [](const auto& metric) { return !is_measured(metric.first); });
    if (!attempt.is_pausing()) attempt.amend(ending.metrics);
    return;
  }
  const bool has_failed = self.has_failed(execution, self.trial.iteration() > 0, {});
  if (has_failed) ending.metrics[self.spec.reading.metric] = *self.spec.failure_value;
  if (self.spec.failure_value) ending.metrics["failed_runs"] = has_failed ? 1 : 0;
  if (self.trial.iteration() == 0) {
    attempt.report(ending.metrics, {}, true);
  } else {
    attempt.amend(ending.metrics);
    if (has_failed) attempt.score_last();
  }
  if (!has_failed && !execution.speaks())
    follower.checkpoints().store_what_is_left(execution.now_s());
}

}  // namespace tuned::program
