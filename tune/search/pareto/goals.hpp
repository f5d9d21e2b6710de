// What an experiment asks of a trial's metrics: its objectives and its constraints.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <tuned/tune/setup.hpp>
#include <vector>

namespace tuned::tune::detail {

/// In the order of Relation.
constexpr std::array<std::string_view, 4> relation_signs{"<", "<=", ">=", ">"};

/// Whether one metric does not say all about a trial.
[[nodiscard]] inline bool has_several_goals(const Setup& setup) {
  return setup.objectives.size() > 1 || !setup.constraints.empty();
}

/// At least one: the metric stands in where the setup has none.
[[nodiscard]] std::vector<Objective> objectives_of(const Setup& setup);

/// The metrics of the objectives and then of the constraints, each once.
[[nodiscard]] std::vector<std::string> goal_metrics(const Setup& setup);

/// `setup` with that objective alone, and no constraint.
[[nodiscard]] Setup narrowed_to(const Objective& objective, Setup setup);

/// The direction in which the constraint's metric gets safer.
[[nodiscard]] Objective objective_of(const Constraint& constraint);

/// 0 where `value` meets the constraint; else the shortfall, as a share of the bound.
[[nodiscard]] double violation_of(const Constraint& constraint, double value);

/// The name under which a trial of several runs counts those that lack `metric`.
[[nodiscard]] inline std::string runs_without(const std::string& metric) {
  return "runs_without/" + metric;
}

/// NaN where the trial lacks it, even in one of its runs: the mean of the others may flatter it.
[[nodiscard]] double goal_value(const Metrics& metrics, const std::string& name);

/// As Setup::violation(), but a metric that is yet to come breaks nothing.
[[nodiscard]] double known_violation(const Setup& setup, const Metrics& metrics);

/// Such as "recall >= 0.9".
[[nodiscard]] std::string constraint_text(const Constraint& constraint);

/// A command's "wall_s" is measured at its end, so until then the report's time stands for it.
[[nodiscard]] std::optional<double> reported_value(const Report& report, const std::string& metric);

/// Throws for objectives or constraints that make no sense.
void check_goals(const Setup& setup);

/// Throws where there are several objectives, with what to use `instead` of `owner`.
void require_one_objective(const Setup& setup, std::string_view owner, std::string_view instead);

}  // namespace tuned::tune::detail
