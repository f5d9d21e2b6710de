#include "tune/experiment/failure_streak.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "tune/analysis/failures.hpp"

namespace tuned::tune::detail {
namespace {

/// While some parameter has not varied, the streak may reach this many times `same_failures`.
constexpr int limits_of_patience = 10;

}  // namespace

std::optional<std::string> FailureStreak::on_end(const TrialResult& trial) {
  if (is_over_) return std::nullopt;
  if (!kind_) kind_ = kind_of_error(trial);
  const bool has_failed =
      trial.state == TrialState::failed ||
      (rules_.trainable.scores_failed_runs && has_only_failed_runs(trial, rules_.setup.score));
  is_over_ = !has_failed || kind_of_error(trial) != *kind_;
  if (is_over_ || trial.id < next_id_) return std::nullopt;

  out_of_turn_[trial.id] = trial.params;
  for (; auto turn = out_of_turn_.extract(next_id_); ++next_id_, ++length_) {
    for (const auto& [name, value] : turn.mapped()) {
      if (first_values_.try_emplace(name, value).first->second != value) varied_.insert(name);
    }
  }
  const int limit = rules_.options.stop.same_failures;
  is_over_ = length_ >= limit && (has_varied_all() || length_ / limits_of_patience >= limit);
  if (!is_over_) return std::nullopt;
  return fmt::format(
      "stopped early, since the first {} trials all failed in the same way. Set stop.same_failures "
      "to 0 to go on regardless.",
      length_);
}

bool FailureStreak::has_varied_all() const {
  return std::ranges::all_of(rules_.setup.space, [this](const Space::Entry& entry) {
    return entry.second.size() == 1U || !entry.second.conditions().empty() ||
           varied_.contains(entry.first);
  });
}

}  // namespace tuned::tune::detail
