#include "tune/storage/changes/stage_plan.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tune/analysis/best.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/front.hpp"
#include "tune/proto/words.hpp"

namespace tuned::tune::detail {
namespace {

/// Sums in another order differ by about this share.
constexpr double rounding = 1e-9;
/// The gap between two runs is a rough measure of noise, and the best of many trials had luck.
constexpr double gaps_of_noise = 4;
/// Two runs may be close by chance, so a difference of under `small_share` gets more room.
constexpr double gaps_when_small = 20;
constexpr double small_share = 0.01;

/// The first constraint that `metrics` break, or null. A metric that is missing breaks none.
const Constraint* broken_constraint(const Metrics& metrics, const Setup& setup) {
  for (const Constraint& constraint : setup.constraints) {
    const Setup alone{.metric = constraint.metric, .constraints = {constraint}};
    if (metrics.contains(constraint.metric) && alone.violation(metrics) > 0) return &constraint;
  }
  return nullptr;
}

class Planner {
 public:
  explicit Planner(const StageInput& input) : input_(input) {}

  StagePlan plan() && {
    for (const RecordedTrial& trial : input_.trials) {
      const TrialResult& result = trial.result;
      if (result.rerun_of && !is_finished(result.state) &&
          (!result.ranked || input_.request.accept_earlier())) {
        plan_.dropped.push_back(result.id);
      }
    }
    if (input_.request.accept_earlier()) {
      for (const auto& entry : input_.earlier) plan_.merged.insert(entry.first);
    } else if (input_.earlier_best && !at(*input_.earlier_best).result.ranked &&
               !at(*input_.earlier_best).result.outside) {
      measure_again(at(*input_.earlier_best));
    }
    if (!plan_.rerun) {
      for (const RecordedTrial& trial : input_.trials) reopen_if_due(trial);
    }
    return std::move(plan_);
  }

 private:
  [[nodiscard]] const RecordedTrial& at(int id) const {
    return input_.trials.at(static_cast<std::size_t>(id));
  }

  [[nodiscard]] double value_of(const TrialResult& trial) const {
    return trial.metrics.at(input_.setup.metric);
  }

  /// Whether it has no real result. A trial stopped before it ran mostly follows a failure streak.
  [[nodiscard]] bool lacks_a_run(const TrialResult& trial) const {
    if (trial.state == TrialState::stopped && trial.attempts == 0) return !trial.rerun_of;
    return trial.state == TrialState::failed ||
           (is_finished(trial.state) && has_only_failed_runs(trial, input_.setup.score));
  }

  /// A change of the code may have fixed a divergence too.
  [[nodiscard]] bool had_diverged(const TrialResult& trial) const {
    const auto value = trial.metrics.find(input_.setup.metric);
    return !trial.ranked && value != trial.metrics.end() && !std::isfinite(value->second);
  }

  void measure_again(const RecordedTrial& best) {
    const int length = input_.last_iteration(best.result.id);
    const int old_limit = input_.earlier.at(best.revision).max_iterations;
    const int limit = input_.setup.max_iterations;
    const bool goes_further =
        old_limit > 0 && length >= old_limit && (limit == 0 || limit > length);
    const bool ends_sooner = limit > 0 && limit < length;
    StagePlan::Rerun rerun{.id = static_cast<int>(input_.trials.size()),
                           .source = best.result.id,
                           .from_checkpoint = goes_further && best.checkpoint > 0 &&
                                              input_.earlier.at(best.revision).has_same_code,
                           .stop_at = best.result.cut_short ? length : 0};
    int runs = 0;
    std::vector<double> values;
    for (const RecordedTrial& trial : input_.trials) {
      const TrialResult& run = trial.result;
      if (!run.ranked || run.rerun_of != rerun.source) continue;
      const bool retries = input_.request.retry_failed() && input_.is_first && lacks_a_run(run);
      if (retries) plan_.reopened[run.id] = true;
      if (retries || !is_finished(run.state)) {
        rerun.id = run.id;
        plan_.rerun = rerun;
        return;
      }
      const bool has_met_the_budget =
          run.cut_short && (rerun.stop_at == 0 || input_.last_iteration(run.id) < rerun.stop_at);
      if (has_met_the_budget) continue;
      ++runs;
      if (has_result(run, input_.setup) && std::isfinite(input_.setup.cost(run))) {
        values.push_back(value_of(run));
        reruns_.push_back(&run);
      } else if (has_result(run, input_.setup) && input_.setup.violation(run.metrics) > 0) {
        infeasible_rerun_ = &run;
      }
    }
    // After more iterations or fewer, another value is to be expected, and is not noise.
    const bool is_settled = runs >= 2 || (!values.empty() && (goes_further || ends_sooner)) ||
                            (repeats(value_of(best.result), values, input_.request.noise()) &&
                             changed_objective(best.result) == nullptr);
    if (is_settled) return judge(best.result, values);
    plan_.rerun = rerun;
  }

  [[nodiscard]] std::vector<double> values_of(const std::string& metric) const {
    std::vector<double> values;
    values.reserve(reruns_.size());
    for (const TrialResult* run : reruns_) values.push_back(run->metrics.at(metric));
    return values;
  }

  /// An objective after the first that the reruns do not repeat, or null. A change that leaves the
  /// accuracy may well alter the latency, and with it the front.
  [[nodiscard]] const Objective* changed_objective(const TrialResult& earlier) const {
    for (const Objective& objective : input_.setup.objectives) {
      if (objective.metric == input_.setup.metric) continue;
      const auto before = earlier.metrics.find(objective.metric);
      if (before == earlier.metrics.end() ||
          !repeats(before->second, values_of(objective.metric), 0))
        return &objective;
    }
    return nullptr;
  }

  /// The same point may also be the best of a revision before a change that has now been undone.
  void judge(const TrialResult& best, const std::vector<double>& values) {
    const TrialResult* shown = &best;
    std::map<int, int> candidates = best_by_revision(input_.trials, input_.setup);
    candidates[at(best.id).revision] = best.id;
    for (const auto& [revision, id] : candidates) {
      const TrialResult& other = at(id).result;
      if (other.ranked || other.params != best.params) continue;
      if (!repeats(value_of(other), values, input_.request.noise())) continue;
      if (changed_objective(other) != nullptr) continue;
      plan_.merged.insert(revision);
      shown = &other;
    }
    if (plan_.merged.empty() && input_.is_first) return;  // An earlier run has said so.
    plan_.verdict = fmt::format(
        "trial {} had {}. So the earlier results {}.", shown->id, then_and_now(*shown),
        plan_.merged.empty() ? "only guide the search"
                             : "stand. The other trials were not measured again: if the change "
                               "bears on some of them, run the search under another name");
  }

  /// Compares `earlier` with its reruns, by the metric that decides the verdict.
  [[nodiscard]] std::string then_and_now(const TrialResult& earlier) const {
    std::string metric = input_.setup.metric;
    std::string now = "give no result";
    if (!reruns_.empty()) {
      const Objective* other = changed_objective(earlier);
      if (other != nullptr && repeats(value_of(earlier), values_of(metric), input_.request.noise()))
        metric = other->metric;
      now = fmt::format("give {:.6g}", fmt::join(values_of(metric), " and "));
    } else if (infeasible_rerun_ != nullptr) {
      const Metrics& metrics = infeasible_rerun_->metrics;
      const Constraint* broken = broken_constraint(metrics, input_.setup);
      if (broken != nullptr) metric = broken->metric;
      now = broken != nullptr
                ? fmt::format("give {:.6g}, which breaks a constraint", metrics.at(metric))
                : "lack a value for another objective or a constraint";
    }
    const auto then = earlier.metrics.find(metric);
    return fmt::format("{}, and its parameters now {}",
                       then == earlier.metrics.end()
                           ? "no " + metric
                           : fmt::format("{} {:.6g}", metric, then->second),
                       now);
  }

  void reopen_if_due(const RecordedTrial& trial) {
    const TrialResult& result = trial.result;
    if (result.outside || (!result.ranked && result.rerun_of)) return;
    if (trial.is_revived && (result.ranked || plan_.merged.contains(trial.revision))) {
      plan_.reopened[result.id] = true;  // Afresh, or a replay of its reports might stop it again.
      return;
    }
    if (trial.has_failed_runs) {  // Its checkpoint holds the failure_value too, so start afresh.
      plan_.reopened[result.id] = true;
      return;
    }
    const bool retries = input_.request.retry_failed() ||
                         (trial.had_other_limits && result.state == TrialState::failed);
    if (result.ranked && !retries) return;
    const bool has_finished = is_finished(result.state);
    const bool is_sound =
        !lacks_a_run(result) && !had_diverged(result) && !trial.has_files_in_doubt;
    if (has_finished ? is_sound : result.ranked) return;
    if (result.rerun_of && result.rerun_of == input_.earlier_best) return;

    const bool has_same_code = result.ranked || input_.earlier.at(trial.revision).has_same_code;
    const int limit = input_.setup.max_iterations;
    const bool fits = limit == 0 || trial.checkpoint <= limit;
    const bool resumes = has_finished ? has_same_code && result.state == TrialState::failed
                                      : has_same_code || plan_.merged.contains(trial.revision);
    const bool restarts = trial.checkpoint == 0 || input_.request.restarts_failed();
    plan_.reopened[result.id] = !resumes || !fits || (has_finished && restarts);
  }

  const StageInput& input_;
  StagePlan plan_;
  std::vector<const TrialResult*> reruns_;  ///< Those of the earlier best that have a result.
  const TrialResult* infeasible_rerun_ = nullptr;
};

}  // namespace

StagePlan plan_stage(const StageInput& input) { return Planner(input).plan(); }

bool has_result(const TrialResult& trial, const Setup& setup) {
  const auto value = trial.metrics.find(setup.metric);
  return is_finished(trial.state) && trial.state != TrialState::failed &&
         value != trial.metrics.end() && std::isfinite(value->second) &&
         !has_only_failed_runs(trial, setup.score);
}

std::map<int, int> best_by_revision(const std::vector<RecordedTrial>& trials, const Setup& setup) {
  std::map<int, int> ids;
  std::map<int, Rank> ranks;
  for (const RecordedTrial& trial : trials) {
    if (trial.result.outside) continue;
    const Rank rank = rank_of(trial.result, setup);
    if (!has_result(trial.result, setup) || rank >= ranks[trial.revision]) continue;
    ranks[trial.revision] = rank;
    ids[trial.revision] = trial.result.id;
  }
  return ids;
}

int trial_to_measure(const std::vector<RecordedTrial>& trials, int best, const Setup& setup,
                     bool keeps_checkpoints) {
  if (keeps_checkpoints) return best;
  const auto at = [&trials](int id) -> auto& { return trials.at(static_cast<std::size_t>(id)); };
  std::vector<RecordedTrial> originals;
  for (const RecordedTrial& trial : trials) {
    const TrialResult* origin = &trial.result;
    while (origin->cloned_from && origin->rerun_of) origin = &at(*origin->rerun_of).result;
    if (!origin->cloned_from && trial.revision == at(best).revision) originals.push_back(trial);
  }
  const std::map<int, int> found = best_by_revision(originals, setup);
  return found.empty() ? best : found.begin()->second;
}

std::vector<int> trials_to_revive(const std::vector<TrialResult>& before, const Setup& old_setup,
                                  const std::vector<TrialResult>& after, const Setup& setup) {
  const auto now = [&after](const TrialResult& trial) -> auto& {
    return after.at(static_cast<std::size_t>(trial.id));
  };
  const auto still_can_win = [&](const TrialResult& trial) {
    return rank_of(now(trial), setup).can_win();
  };
  const auto is_same = [](const Objective& one, const Objective& other) {
    return one.metric == other.metric && one.mode == other.mode;
  };
  const std::vector<TrialResult> leaders = front_of(before, old_setup);
  const bool leaders_stand = !leaders.empty() && std::ranges::all_of(leaders, still_can_win) &&
                             (std::max(old_setup.objectives.size(), setup.objectives.size()) <= 1 ||
                              std::ranges::equal(old_setup.objectives, setup.objectives, is_same));
  std::vector<int> ids;
  for (const TrialResult& earlier : before) {
    const TrialResult& trial = now(earlier);
    const auto value = trial.metrics.find(setup.metric);
    if (!trial.cut_short || !trial.ranked || trial.rerun_of || trial.cloned_from ||
        value == trial.metrics.end() || !std::isfinite(value->second))
      continue;
    const bool breaks = broken_constraint(trial.metrics, setup) != nullptr;
    // Later iterations may meet a constraint, but more runs of the same kind hardly will.
    if (breaks && setup.score == Score::full) continue;
    // Any feasible trial may have stopped one that broke a constraint.
    const bool is_freed = !breaks && broken_constraint(trial.metrics, old_setup) != nullptr;
    if (!leaders_stand || is_freed) ids.push_back(trial.id);
  }
  return ids;
}

bool repeats(double earlier, const std::vector<double>& values, double noise) {
  if (values.empty()) return false;
  const double size = std::abs(earlier);
  const double gap = std::abs(values.front() - values.back());
  const double room = std::max({std::max(noise, rounding) * size, gaps_of_noise * gap,
                                std::min(gaps_when_small * gap, small_share * size)});
  return std::abs(std::midpoint(values.front(), values.back()) - earlier) <= room;
}

}  // namespace tuned::tune::detail
