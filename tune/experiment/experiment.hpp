#pragma once

#include <exception>
#include <memory>

#include "runtime/client/connection/context.hpp"
#include "tune/base/rules.hpp"
#include "tune/experiment/run_inbox.hpp"
#include "tune/experiment/trial/experiment_context.hpp"

namespace tuned::tune::detail {

/// A running experiment: its actor, those of its trials, and their thread.
class Experiment {
 public:
  /// `inbox` must outlive it.
  Experiment(const tuned::detail::Context& context, ExperimentContext experiment_context,
             const Rules& rules, RunInbox& inbox);
  Experiment(const Experiment&) = delete;
  Experiment& operator=(const Experiment&) = delete;
  /// Only after the inbox has had the RunResult.
  ~Experiment();

  /// Records that the hook has returned. The experiment does not end while one is owed.
  void on_synced(int trial_id);
  /// Ends its trials, and leaves them to be continued. An RunResult follows.
  void interrupt();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tuned::tune::detail
