// Each objective's scheduler keeps one end of the front running. None of them cares for the
// compromises between the ends, so those are kept by dominance among the trials that came as far.
#include "tune/schedule/all_goals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <map>
#include <unordered_map>

#include "tune/search/pareto/dominance.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {
namespace {

/// The Pareto front of the trials at each of some iterations. These marks are fixed, and ever
/// further apart, since trials need not report at the same iterations.
class MarkedFronts {
 public:
  /// Enters the trial at the marks after `passed` up to `iteration`, and returns the last. Its
  /// costs end with its violation of the constraints.
  std::int64_t enter(int trial_id, const Costs& costs, std::int64_t passed, int iteration) {
    for (; next_mark(passed) <= iteration; passed = next_mark(passed)) {
      std::map<int, Costs>& front = fronts_[next_mark(passed)];
      // Of trials that tie, the first stands for all.
      const auto covers = [&](const auto& other) {
        return other.second == costs || dominates(other.second, costs);
      };
      if (std::ranges::any_of(front, covers)) continue;
      std::erase_if(front, [&](const auto& other) { return dominates(costs, other.second); });
      front[trial_id] = costs;
    }
    return passed;
  }

  /// A trial that breaks a constraint is beaten by any that meets them all.
  [[nodiscard]] bool is_unbeaten(int trial_id, std::int64_t mark) const {
    if (!fronts_.contains(mark) || !fronts_.at(mark).contains(trial_id)) return false;
    const std::map<int, Costs>& front = fronts_.at(mark);
    return front.at(trial_id).back() == 0 ||
           std::ranges::none_of(front, [](const auto& other) { return other.second.back() == 0; });
  }

  void remove(int trial_id) {
    for (auto& entry : fronts_) entry.second.erase(trial_id);
  }

 private:
  [[nodiscard]] static std::int64_t next_mark(std::int64_t mark) { return mark + 1 + mark / 4; }

  std::map<std::int64_t, std::map<int, Costs>> fronts_;
};

class AllGoals final : public Scheduler {
 public:
  AllGoals(Setup setup, const MakeScheduler& make)
      : setup_(std::move(setup)), objectives_(objectives_of(setup_)), names_(goal_metrics(setup_)) {
    for (const Objective& objective : objectives_) {
      const Setup& own = setups_.emplace_back(narrowed_to(objective, setup_));
      for (Panel& panel : panels_) panel.push_back(make(own));
    }
  }

  void on_start(int trial_id, const Params& params) override {
    runners_[trial_id].params = params;
    if (setup_.constraints.empty()) admit(trial_id, panels_.front());
  }

  Decision on_report(const Report& report) override {
    Runner& runner = runners_[report.trial_id];
    if (!runner.note(report, names_)) return Decision::proceed;
    if (runner.panel == nullptr) admit(report.trial_id, panels_.at(breach(runner) > 0 ? 1 : 0));
    runner.iteration = report.iteration;
    Costs costs = setup_.costs(runner.latest);
    costs.push_back(breach(runner));
    runner.has_seemed_feasible = runner.has_seemed_feasible || costs.back() == 0;
    runner.mark = fronts_.enter(report.trial_id, costs, runner.mark, report.iteration);

    Decision mildest = Decision::stop;
    Report own = report;
    for (std::size_t goal = 0; goal < objectives_.size(); ++goal) {
      if (runner.is_given_up[goal]) continue;
      own.value = runner.value(objectives_[goal].metric);
      // An old value of the first objective would pass for a flat curve.
      if (goal == 0) own.value = reported_value(report, objectives_[0].metric);
      const Decision decision = (*runner.panel)[goal]->on_report(own);
      mildest = std::min(mildest, decision);
      if (decision != Decision::stop) continue;
      if (own.value && !std::isfinite(*own.value)) return Decision::stop;
      give_up(report.trial_id, goal);
    }
    if (mildest != Decision::stop) return mildest;
    const bool is_due = report.iteration >= runner.spared_until;
    return is_due && !spare(report.trial_id) ? Decision::stop : Decision::proceed;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    const auto runner = runners_.find(trial_id);
    if (runner == runners_.end() || runner->second.panel == nullptr) return iteration + 1;
    if (runner->second.is_given_up_by_all())
      return std::max(runner->second.spared_until, iteration + 1);
    std::optional<int> first;
    for (std::size_t goal = 0; goal < objectives_.size(); ++goal) {
      if (runner->second.is_given_up[goal]) continue;
      const auto next = (*runner->second.panel)[goal]->next_decision(trial_id, iteration);
      if (next && (!first || next < first)) first = next;
    }
    return first;
  }

  std::optional<Order> next_order(const Outlook& outlook) override {
    for (Panel& panel : panels_) {
      for (std::size_t goal = 0; goal < panel.size(); ++goal) {
        while (std::optional<Order> order = panel[goal]->next_order(outlook)) {
          if (order->kind() != Order::Kind::stop) return order;
          const int id = order->trial_id();
          if (!runners_.contains(id) || runners_.at(id).is_given_up[goal]) continue;
          give_up(id, goal);
          if (runners_.at(id).is_given_up_by_all()) return spare(id) ? Order::resume(id) : order;
        }
      }
    }
    return std::nullopt;
  }

  void on_end(const TrialResult& trial) override {
    auto node = runners_.extract(trial.id);
    if (!node || node.mapped().panel == nullptr) return;
    Runner& runner = node.mapped();
    for (std::size_t goal = 0; goal < objectives_.size(); ++goal) {
      if (!runner.is_given_up[goal]) (*runner.panel)[goal]->on_end(trial);
    }
    // One that broke a constraint only later, as by its time, must stop no other.
    runner.latest = trial.metrics;
    if (trial.state == TrialState::failed || (runner.has_seemed_feasible && breach(runner) > 0))
      fronts_.remove(trial.id);
  }

 private:
  using Panel = std::vector<std::unique_ptr<Scheduler>>;  ///< By objective.

  struct Runner {
    Params params;
    Metrics latest;  ///< Of the goals.
    int iteration = 0;
    std::int64_t mark = 0;
    Panel* panel = nullptr;
    std::vector<bool> is_given_up;  ///< By objective.
    int spared_until = 0;
    bool has_seemed_feasible = false;

    /// Returns whether the report has any of those metrics.
    bool note(const Report& report, const std::vector<std::string>& names) {
      bool has_any = false;
      for (const std::string& name : names) {
        const std::optional<double> found = reported_value(report, name);
        if (found) latest[name] = *found;
        has_any = has_any || found;
      }
      return has_any;
    }
    [[nodiscard]] std::optional<double> value(const std::string& name) const {
      return latest.contains(name) ? std::optional(latest.at(name)) : std::nullopt;
    }
    [[nodiscard]] bool is_given_up_by_all() const {
      return std::ranges::count(is_given_up, false) == 0;
    }
  };

  [[nodiscard]] double breach(const Runner& runner) const {
    return known_violation(setup_, runner.latest);
  }

  void admit(int trial_id, Panel& panel) {
    Runner& runner = runners_.at(trial_id);
    runner.panel = &panel;
    runner.is_given_up.resize(panel.size());
    for (const auto& scheduler : panel) scheduler->on_start(trial_id, runner.params);
  }

  /// To that objective's scheduler, the trial has ended.
  void give_up(int trial_id, std::size_t goal) {
    Runner& runner = runners_.at(trial_id);
    runner.is_given_up[goal] = true;
    (*runner.panel)[goal]->on_end({.id = trial_id,
                                   .state = TrialState::stopped,
                                   .params = runner.params,
                                   .iteration = runner.iteration,
                                   .metrics = runner.latest,
                                   .attempts = 1,
                                   .cut_short = true});
  }

  /// Lets a trial that all have given up run twice as far, if none beats it. Judged at every
  /// iteration, a noisy one would be beaten sooner or later.
  bool spare(int trial_id) {
    Runner& runner = runners_.at(trial_id);
    runner.spared_until =
        runner.iteration + std::min(runner.iteration, INT32_MAX - runner.iteration);
    return fronts_.is_unbeaten(trial_id, runner.mark);
  }

  Setup setup_;
  std::vector<Objective> objectives_;
  std::vector<std::string> names_;
  std::deque<Setup> setups_;  ///< They outlive the schedulers.
  /// For the trials that begin within the constraints, and for the others. The latter may yet come
  /// to meet them, but must not take the places of the former.
  std::array<Panel, 2> panels_;
  std::unordered_map<int, Runner> runners_;
  MarkedFronts fronts_;
};

}  // namespace

std::unique_ptr<Scheduler> judging_all_goals(const Setup& setup, const MakeScheduler& make) {
  return has_several_goals(setup) ? std::make_unique<AllGoals>(setup, make) : make(setup);
}

}  // namespace tuned::tune::detail
