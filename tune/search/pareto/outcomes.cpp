#include "tune/search/pareto/outcomes.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_outcomes = 640;
constexpr std::size_t num_kept_best = 384;
constexpr std::size_t num_kept_newest = 192;

}  // namespace

Outcomes::Outcomes(const Setup& setup, const Encoding& encoding)
    : setup_(setup),
      encoding_(encoding),
      num_untuned_(std::clamp<std::size_t>(2 * encoding.size(), 8, 24)) {
  std::vector<Objective> goals = objectives_of(setup);
  num_objectives_ = goals.size();
  for (const Constraint& constraint : setup.constraints) goals.push_back(objective_of(constraint));
  for (const Objective& goal : goals) {
    Setup own = narrowed_to(goal, setup);
    // The first objective alone chooses a trial's best iteration.
    if (!goals_.empty() && own.score == Score::best) own.score = Score::last;
    goals_.emplace_back(std::move(own), encoding);
  }
}

void Outcomes::on_start(int trial_id, const Params& params) {
  running_[trial_id] = params;
  for (Goal& goal : goals_) goal.history.on_start(trial_id, params);
}

void Outcomes::on_report(const Report& report) {
  Report own = report;
  for (Goal& goal : goals_) {
    own.value = reported_value(report, goal.setup.metric);
    goal.history.on_report(own);
  }
}

bool Outcomes::on_end(const TrialResult& trial) {
  auto running = running_.extract(trial.id);
  if (!running) return true;
  TrialCosts ended{trial.id, running.mapped(), encoding_.encode(running.mapped())};
  ended.was_stopped = trial.state == TrialState::stopped;
  for (Goal& goal : goals_) {
    const std::optional<Sample> sample = goal.history.on_end(trial);
    ended.costs.push_back(sample ? sample->cost : NAN);
  }
  if (std::ranges::any_of(ended.costs, [](double cost) { return std::isinf(cost); })) return false;
  if (std::ranges::all_of(ended.costs, [](double cost) { return std::isnan(cost); })) return true;
  if (ended_.size() == max_outcomes) thin_out();
  ended_.push_back(std::move(ended));
  return true;
}

std::vector<const TrialCosts*> Outcomes::ranking() {
  renew_forecasts();
  std::vector<const TrialCosts*> feasible;
  std::vector<Costs> costs;
  std::multimap<double, const TrialCosts*> others;
  for (const TrialCosts& trial : ended_) {
    if (const double gap = violation(trial); gap > 0) {
      others.emplace(gap, &trial);
      continue;
    }
    feasible.push_back(&trial);
    Costs& own = costs.emplace_back(trial.costs);
    own.resize(num_objectives_);
    for (double& cost : own) cost = std::isnan(cost) ? HUGE_VAL : cost;
  }
  std::vector<const TrialCosts*> ranked;
  ranked.reserve(ended_.size());
  for (const std::size_t at : crowded_order(costs)) ranked.push_back(feasible[at]);
  for (const auto& entry : others) ranked.push_back(entry.second);
  return ranked;
}

double Outcomes::bound(std::size_t goal) const {
  return goals_[goal].setup.cost(setup_.constraints[goal - num_objectives_].bound);
}

double Outcomes::violation(const TrialCosts& trial) const {
  double sum = 0;
  for (std::size_t goal = num_objectives_; const Constraint& constraint : setup_.constraints) {
    // Turning a cost once more gives its value.
    if (!std::isnan(trial.costs[goal]))
      sum += violation_of(constraint, goals_[goal].setup.cost(trial.costs[goal]));
    ++goal;
  }
  return sum;
}

double Outcomes::untuned_cost(std::size_t goal, double share) const {
  std::vector<double> costs;
  for (const TrialCosts& trial : std::span(ended_).first(std::min(num_untuned_, ended_.size()))) {
    if (!std::isnan(trial.costs[goal])) costs.push_back(trial.costs[goal]);
  }
  if (costs.empty()) return NAN;
  std::ranges::sort(costs);
  return costs[static_cast<std::size_t>(std::round(share * static_cast<double>(costs.size() - 1)))];
}

void Outcomes::renew_forecasts() {
  std::unordered_map<int, TrialCosts*> stopped;
  for (TrialCosts& trial : ended_) {
    if (trial.was_stopped) stopped[trial.trial_id] = &trial;
  }
  if (stopped.empty()) return;
  for (std::size_t goal = 0; goal < goals_.size(); ++goal) {
    for (const Sample& sample : goals_[goal].history.samples()) {
      const auto trial = stopped.find(sample.trial_id);
      if (trial != stopped.end() && !has_failed(sample)) trial->second->costs[goal] = sample.cost;
    }
  }
}

void Outcomes::thin_out() {
  std::unordered_set<int> dropped;
  const std::vector<const TrialCosts*> ranked = ranking();
  for (const TrialCosts* trial : std::span(ranked).subspan(num_kept_best)) {
    const auto place = static_cast<std::size_t>(trial - ended_.data());
    if (place >= num_untuned_ && place + num_kept_newest < ended_.size())
      dropped.insert(trial->trial_id);
  }
  std::erase_if(ended_, [&](const TrialCosts& trial) { return dropped.contains(trial.trial_id); });
}

}  // namespace tuned::tune::detail
