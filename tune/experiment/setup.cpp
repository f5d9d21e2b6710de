#include <cmath>
#include <limits>
#include <tuned/tune/setup.hpp>

#include "tune/search/pareto/goals.hpp"

namespace tuned::tune {

double Setup::cost(double value) const {
  if (!std::isfinite(value)) return std::numeric_limits<double>::infinity();
  return mode == Mode::min ? value : -value;
}

double Setup::cost(const TrialResult& trial) const {
  const auto value = trial.metrics.find(metric);
  const bool counts = trial.state == TrialState::completed ||
                      (trial.state == TrialState::stopped && score != Score::full);
  return counts && violation(trial.metrics) == 0 && value != trial.metrics.end()
             ? cost(value->second)
             : std::numeric_limits<double>::infinity();
}

std::vector<double> Setup::costs(const Metrics& metrics) const {
  std::vector<double> all;
  for (const Objective& objective : detail::objectives_of(*this)) {
    const double value = detail::goal_value(metrics, objective.metric);
    all.push_back(!std::isfinite(value) ? HUGE_VAL : objective.mode == Mode::min ? value : -value);
  }
  return all;
}

double Setup::violation(const Metrics& metrics) const {
  for (const Objective& objective : objectives) {
    if (!std::isfinite(detail::goal_value(metrics, objective.metric))) return INFINITY;
  }
  double sum = 0;
  for (const Constraint& constraint : constraints)
    sum += detail::violation_of(constraint, detail::goal_value(metrics, constraint.metric));
  return sum;
}

}  // namespace tuned::tune
