#include "tune/experiment/goal_watch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "runtime/base/text.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {
namespace {

/// The first trials are drawn blindly, so it says little if a few of them break a constraint.
constexpr int infeasible_trials_to_warn = 10;

}  // namespace

GoalWatch::GoalWatch(const Rules& rules) : rules_(rules), shortfall_(rules.setup) {
  if (const std::string& name = rules.options.keep_checkpoints.metric;
      !name.empty() && name != iteration_column)
    unseen_keep_metric_ = name;
  if (!rules.options.scheduler || rules.setup.objectives.size() <= 1) return;
  for (const Objective& objective : rules.setup.objectives)
    first_reported_[objective.metric] = INT_MAX;
}

void GoalWatch::on_report(const Report& report) {
  if (unseen_keep_metric_ && report.metrics.contains(*unseen_keep_metric_))
    unseen_keep_metric_.reset();
  for (auto& [name, first] : first_reported_) {
    if (reported_value(report, name)) first = std::min(first, report.iteration);
  }
}

void GoalWatch::on_end(const TrialResult& trial) {
  if (rules_.amend_begin) return;  // A confirmation judges its runs by their means.
  const int before = shortfall_.count();
  shortfall_.add(trial);
  if (trial.state != TrialState::completed) return;
  completed_ += shortfall_.count() - before;
  if (trial.ranked) check_keep_metric(trial);
  if (trial.iteration <= 1 || !trial.ranked) return;
  for (const auto& [name, first] : std::exchange(first_reported_, {})) {
    if (first < trial.iteration || !trial.metrics.contains(name)) continue;
    warnings_.push_back(printable(fmt::format(
        "the scheduler stops no trial, since the objective \"{}\" is known only at a trial's end, "
        "and any trial may be best by it. Report it with the first iteration.",
        name)));
  }
}

void GoalWatch::check_keep_metric(const TrialResult& completed) {
  const std::optional<std::string> name = std::exchange(unseen_keep_metric_, {});
  if (!name || completed.metrics.contains(*name)) return;
  warnings_.push_back(printable(
      fmt::format("keep_checkpoints goes by \"{}\", which trial {} has not reported. Without it, "
                  "the newest checkpoints are kept.",
                  *name, completed.id)));
}

std::vector<std::string> GoalWatch::take_warnings() {
  const bool is_due = shortfall_.count() >= infeasible_trials_to_warn ||
                      (completed_ > 0 && shortfall_.unreported());
  if (is_due && !std::exchange(has_warned_, true))
    warnings_.push_back(printable("so far, " + shortfall_.text()));
  return std::exchange(warnings_, {});
}

std::optional<std::string> GoalWatch::reason_to_end() const {
  const int limit = rules_.options.stop.same_failures;
  if (limit == 0 || completed_ < limit || !shortfall_.unreported()) return std::nullopt;
  return fmt::format(
      "stopped early, since {} trials have completed without \"{}\". Set stop.same_failures to 0 "
      "to go on regardless.",
      completed_, *shortfall_.unreported());
}

}  // namespace tuned::tune::detail
