#include "tune/search/pareto/goals.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuned/error.hpp>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {
namespace {

bool is_an_upper_bound(const Constraint& constraint) {
  return constraint.relation == Relation::below || constraint.relation == Relation::at_most;
}

/// Whether no value meets both.
bool exclude_each_other(const Constraint& upper, const Constraint& lower) {
  if (upper.metric != lower.metric || !is_an_upper_bound(upper) || is_an_upper_bound(lower))
    return false;
  const double middle = upper.bound / 2 + lower.bound / 2;
  return violation_of(upper, middle) + violation_of(lower, middle) > 0;
}

[[noreturn]] void refuse_goals(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, printable(message));
}

}  // namespace

std::vector<Objective> objectives_of(const Setup& setup) {
  if (setup.objectives.empty()) return {{setup.metric, setup.mode}};
  return setup.objectives;
}

std::vector<std::string> goal_metrics(const Setup& setup) {
  std::vector<std::string> names;
  const auto add = [&names](const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const Objective& objective : objectives_of(setup)) add(objective.metric);
  for (const Constraint& constraint : setup.constraints) add(constraint.metric);
  return names;
}

Setup narrowed_to(const Objective& objective, Setup setup) {
  setup.metric = objective.metric;
  setup.mode = objective.mode;
  setup.objectives.clear();
  setup.constraints.clear();
  return setup;
}

Objective objective_of(const Constraint& constraint) {
  return {constraint.metric, is_an_upper_bound(constraint) ? Mode::min : Mode::max};
}

double violation_of(const Constraint& constraint, double value) {
  if (!std::isfinite(value)) return INFINITY;
  const double bound = constraint.bound;
  const double excess = is_an_upper_bound(constraint) ? value - bound : bound - value;
  const bool is_strict =
      constraint.relation == Relation::below || constraint.relation == Relation::above;
  if (excess < 0 || (excess == 0 && !is_strict)) return 0;
  return std::max(excess / (bound == 0 ? 1 : std::abs(bound)),
                  std::numeric_limits<double>::epsilon());
}

double goal_value(const Metrics& metrics, const std::string& name) {
  const auto found = metrics.find(name);
  return found != metrics.end() && !metrics.contains(runs_without(name)) ? found->second : NAN;
}

double known_violation(const Setup& setup, const Metrics& metrics) {
  double sum = 0;
  for (const Constraint& constraint : setup.constraints) {
    if (metrics.contains(constraint.metric))
      sum += violation_of(constraint, goal_value(metrics, constraint.metric));
  }
  return sum;
}

std::string constraint_text(const Constraint& constraint) {
  return fmt::format("{} {} {}", constraint.metric,
                     relation_signs.at(static_cast<std::size_t>(constraint.relation)),
                     constraint.bound);
}

std::optional<double> reported_value(const Report& report, const std::string& metric) {
  if (const auto found = report.metrics.find(metric); found != report.metrics.end())
    return found->second;
  return metric == "wall_s" && report.seconds > 0 ? std::optional(report.seconds) : std::nullopt;
}

void check_goals(const Setup& setup) {
  for (const std::string& name : goal_metrics(setup)) {
    if (name.empty() || !is_utf8(name))
      refuse_goals("each objective and constraint needs the name of a metric, in UTF-8.");
    if (std::ranges::count(setup.objectives, name, &Objective::metric) > 1)
      refuse_goals(fmt::format("objectives names \"{}\" twice. Remove one.", name));
  }
  for (const Constraint& one : setup.constraints) {
    if (!std::isfinite(one.bound))
      refuse_goals(fmt::format("the constraint {} needs a finite bound.", constraint_text(one)));
    for (const Constraint& other : setup.constraints) {
      if (!exclude_each_other(one, other)) continue;
      refuse_goals(fmt::format("no trial can meet both {} and {}. Change one of these constraints.",
                               constraint_text(one), constraint_text(other)));
    }
  }
}

void require_one_objective(const Setup& setup, std::string_view owner, std::string_view instead) {
  if (setup.objectives.size() <= 1) return;
  refuse_goals(
      fmt::format("{}: it follows one value, but there are {} objectives. Use {}, or keep one "
                  "objective and make constraints of the others.",
                  owner, setup.objectives.size(), instead));
}

}  // namespace tuned::tune::detail
