#include "tune/analysis/shortfall.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "tune/analysis/best.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {

std::string unmet_goal(const Metrics& metrics, const Setup& setup) {
  for (const std::string& name : goal_metrics(setup)) {
    if (!metrics.contains(name)) return "lacks " + name;
    if (metrics.contains(runs_without(name))) return "lacks " + name + " in some runs";
    if (!std::isfinite(metrics.at(name))) return "has no finite " + name;
  }
  for (const Constraint& constraint : setup.constraints) {
    if (violation_of(constraint, metrics.at(constraint.metric)) > 0)
      return "breaks " + constraint_text(constraint);
  }
  return {};
}

Shortfall::Shortfall(const Setup& setup, const std::vector<TrialResult>& trials) : setup_(setup) {
  for (const TrialResult& trial : trials) add(trial);
}

void Shortfall::add(const TrialResult& trial) {
  if (is_met_ || !trial.ranked || has_only_failed_runs(trial, setup_.score)) return;
  const Setup plain{.metric = setup_.metric, .score = setup_.score};
  if (!std::isfinite(plain.cost(trial))) return;
  if (const Rank rank = rank_of(trial, setup_); rank.can_win()) {
    (rank.is_partial ? is_met_early_ : is_met_) = true;
    return;
  }
  is_broken_at_an_end_ = is_broken_at_an_end_ || breaks_at_its_end(trial, setup_);
  ++count_;
  for (const auto& entry : trial.metrics) reported_.insert(entry.first);
  if (!nearest_ || setup_.violation(trial.metrics) < setup_.violation(nearest_->metrics))
    nearest_ = trial;
}

std::optional<std::string> Shortfall::unreported() const {
  if (count() == 0) return std::nullopt;
  for (const std::string& name : goal_metrics(setup_)) {
    if (!reported_.contains(name)) return name;
  }
  return std::nullopt;
}

std::string Shortfall::text() const {
  if (count() == 0) return {};
  if (const std::optional<std::string> name = unreported()) {
    const bool is_objective = std::ranges::count(setup_.objectives, *name, &Objective::metric) > 0;
    return fmt::format(
        "no trial has reported \"{}\", which {} names, so none can be best. They reported: "
        "{:.500}. "
        "Use one of these names, or let the trials report it.",
        *name, is_objective ? "objectives" : "constraints",
        fmt::to_string(fmt::join(reported_, ", ")));
  }
  std::vector<std::string> values;
  for (const std::string& name : goal_metrics(setup_)) {
    if (nearest_->metrics.contains(name))
      values.push_back(fmt::format("{} {:.6g}", name, nearest_->metrics.at(name)));
  }
  const bool is_constrained = !setup_.constraints.empty();
  return fmt::format(
      "no trial {}, of {} with a result. The nearest, trial {}, {}: it has {}.{}{}",
      is_constrained ? "meets the constraints" : "has a value for each objective", count_,
      nearest_->id, unmet_goal(nearest_->metrics, setup_), fmt::join(values, ", "),
      is_met_early_ ? " Those that were cut short do not count, since all that ran to their end "
                      "break a constraint. Try it without a scheduler."
                    : "",
      is_constrained ? " With looser constraints, the same name ranks these trials anew." : "");
}

}  // namespace tuned::tune::detail
