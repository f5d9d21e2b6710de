#pragma once

#include <algorithm>
#include <limits>
#include <optional>

#include "tune/experiment/trial/trial_life.hpp"

namespace tuned::tune::detail {

/// After a signal, a trial has this long to reach its next report.
constexpr double time_to_leave_s = 60;

/// Says when a run has to halt, and when its trials have had time enough to return. Times are
/// seconds since the run began.
class HaltTimer {
 public:
  /// `spent_s` is what earlier runs have used of the budget.
  HaltTimer(const Rules& rules, double spent_s)
      : budget_s_(rules.options.time_budget.count()),
        budget_ends_s_(budget_s_ > 0 ? budget_s_ - spent_s : never),
        gathering_s_(time_to_gather_s(rules.trainable)) {}

  /// When trials are ended for the budget. Infinite without one.
  [[nodiscard]] double trials_end_s() const {
    return budget_ends_s_ + std::clamp(budget_s_ / 20, 0.5, 10.0);
  }

  /// Returns a Halting twice: when the halt begins, and with `at_once` at its deadline.
  [[nodiscard]] std::optional<event::Halting> at(double now_s, bool has_signal) {
    if (why_) {
      if (now_s < deadline_s_) return std::nullopt;
      deadline_s_ = never;
      return event::Halting{*why_, true};
    }
    if (!has_signal && now_s < budget_ends_s_) return std::nullopt;
    const Halt why = has_signal ? Halt::interrupted : Halt::over_budget;
    begin(why, now_s);
    return event::Halting{why, false};
  }

  /// Sets the deadline of a halt that begins now.
  void begin(Halt why, double now_s) {
    why_ = why;
    deadline_s_ = std::min(now_s + time_to_leave_s, trials_end_s() + gathering_s_);
  }

 private:
  static constexpr double never = std::numeric_limits<double>::infinity();

  double budget_s_;
  double budget_ends_s_;
  double gathering_s_;
  std::optional<Halt> why_;
  double deadline_s_ = never;
};

}  // namespace tuned::tune::detail
