#pragma once

#include <optional>

#include "net/awake_clock.hpp"
#include "tune/experiment/trial/conventions.hpp"
#include "tune/experiment/trial/experiment_context.hpp"
#include "tune/experiment/trial/protocol.hpp"
#include "tune/experiment/trial/trial_life.hpp"

namespace tuned::tune::detail {

/// About thirty years. A longer wait would overflow the clock.
constexpr double longest_timer_s = 1e9;

/// What a trial's actor starts from. Each gets a copy.
struct TrialContext {
  const ExperimentContext* experiment_context = nullptr;  ///< It outlives the actors.
  std::shared_ptr<const Rules> rules{};
  /// When trials are ended for `time_budget`.
  std::optional<net::AwakeClock::time_point> end_at{};
  Conventions conventions{};  ///< The experiment decides them, and announces each new one.
};

/// An actor beside `experiment`, which owns the trial's session. It ends when the trial has
/// finished, or at an exit message.
[[nodiscard]] TrialHandle spawn_trial(const ExperimentHandle& experiment, TrialContext context,
                                      TrialLife life);

}  // namespace tuned::tune::detail
