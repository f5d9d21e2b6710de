#pragma once

#include <caf/actor.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <vector>

#include "tune/experiment/brief.hpp"
#include "tune/experiment/trial_life.hpp"

namespace tuned::tune::detail {

/// About thirty years. A longer wait would overflow the clock.
constexpr double longest_timer_s = 1e9;

struct ToTrial {
  TrialEvent event;
};

struct FromTrial {
  int trial_id = 0;
  std::vector<News> news;
};

/// An actor beside `experiment`, which owns the trial's session. It ends when the trial has
/// finished, or at an exit message. `brief` must outlive it.
[[nodiscard]] caf::actor spawn_trial(const caf::actor& experiment, const Brief& brief,
                                     TrialLife life);

}  // namespace tuned::tune::detail

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::detail::ToTrial)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tuned::tune::detail::FromTrial)
