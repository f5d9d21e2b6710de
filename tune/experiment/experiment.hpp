#pragma once

#include <exception>
#include <memory>

#include "runtime/extension/context.hpp"
#include "tune/experiment/run_inbox.hpp"
#include "tune/experiment/trial/experiment_context.hpp"
#include "tune/experiment/trial/rules.hpp"

namespace tuned::tune::detail {

/// A running experiment: its actor, those of its trials, and their thread.
class Experiment {
 public:
  /// `inbox` must outlive it.
  Experiment(const tuned::detail::Context& context, ExperimentContext experiment_context,
             const Rules& rules, RunInbox& inbox);
  Experiment(const Experiment&) = delete;
  Experiment& operator=(const Experiment&) = delete;
  /// Call only after the inbox has received the RunResult.
  ~Experiment();

  /// Records that `after_sync` has returned for the trial. The experiment waits for that to end.
  void on_synced(int trial_id);
  /// Answers a SearchEnd: records the result, if there is one. A RunResult follows.
  void on_confirmed(const std::optional<Confirmation>& confirmation);
  /// Ends the running trials so that a later run can continue them. A RunResult follows.
  void interrupt();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tuned::tune::detail
