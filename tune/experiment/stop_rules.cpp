#include "tune/experiment/stop_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <unordered_set>

#include "tune/analysis/best.hpp"
#include "tune/search/pareto/dominance.hpp"

namespace tuned::tune::detail {
namespace {

/// The best rank so far, and how long ago it last improved.
struct BestSoFar {
  Rank rank;
  int at = 0;

  [[nodiscard]] bool is_beaten_by(Rank next, double min_gain) const {
    next.cost += min_gain;
    return next < rank;
  }

  /// Returns the steps since the last improvement. None count before the first finite cost.
  int add(const Rank& next, int step, double min_gain) {
    if (is_beaten_by(next, min_gain) || rank.lacks_value) *this = {next, step};
    return step - at;
  }
};

Rank rank_of_cost(double cost) { return {.lacks_value = !std::isfinite(cost), .cost = cost}; }

class StopAt final : public Scheduler {
 public:
  explicit StopAt(int iteration) : last_(iteration) {}

  Decision on_report(const Report& report) override {
    return last_ > 0 && report.iteration >= last_ ? Decision::stop : Decision::proceed;
  }
  [[nodiscard]] std::optional<int> next_decision(int /*trial_id*/,
                                                 int /*iteration*/) const override {
    return last_ > 0 ? std::optional(last_) : std::nullopt;
  }

 private:
  int last_;
};

class UnderStopRules final : public Scheduler {
 public:
  UnderStopRules(const Setup& setup, const StopRules& rules, std::unique_ptr<Scheduler> inner)
      : setup_(setup), rules_(rules), inner_(std::move(inner)) {}

  void on_start(int trial_id, const Params& params) override { inner_->on_start(trial_id, params); }
  void on_clone(int trial_id, int source_id) override { inner_->on_clone(trial_id, source_id); }

  Decision on_report(const Report& report) override {
    const Decision decision = inner_->on_report(report);
    if (!report.value) return decision;
    const double cost = setup_.cost(*report.value);
    // The experiment ends only with the trial, which may yet fail.
    if (judges_reports() && is_on_target(cost) && setup_.violation(report.metrics) == 0)
      return end(report.trial_id);
    if (rules_.plateau_trials > 0) latest_[report.trial_id] = cost;
    if (rules_.plateau_iterations == 0) return decision;
    const int flat =
        own_best_[report.trial_id].add(rank_of_cost(cost), report.iteration, rules_.min_gain);
    return flat >= rules_.plateau_iterations ? end(report.trial_id) : decision;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    if (judges_reports() || rules_.plateau_iterations > 0) return iteration + 1;
    return inner_->next_decision(trial_id, iteration);
  }

  void on_end(const TrialResult& trial) override {
    inner_->on_end(trial);
    own_best_.erase(trial.id);
    latest_.erase(trial.id);
    at_an_end_.erase(trial.id);
    if (trial.attempts == 0 || !reason_.empty()) return;
    const Rank rank = rank_of(trial, setup_);
    if (!rank.is_partial && is_on_target(rank.cost)) {
      reason_ = fmt::format("trial {} has reached the target of {}.", trial.id, *rules_.target);
    } else if (rules_.plateau_trials > 0 &&
               count_towards_a_plateau(trial, rank) >= rules_.plateau_trials) {
      reason_ = fmt::format("stopped at a plateau: {} trials in a row brought no gain.",
                            rules_.plateau_trials);
    }
  }

  std::optional<Order> next_order(const Outlook& outlook) override {
    return reason_.empty() ? inner_->next_order(outlook) : Order::end_experiment(reason_);
  }

  [[nodiscard]] bool has_reached_an_end(int trial_id) const {
    return at_an_end_.contains(trial_id);
  }

 private:
  Decision end(int trial_id) {
    at_an_end_.insert(trial_id);
    return Decision::stop;
  }

  [[nodiscard]] bool judges_reports() const { return rules_.target && setup_.score != Score::full; }

  [[nodiscard]] bool is_on_target(double cost) const {
    return rules_.target && cost <= setup_.cost(*rules_.target);
  }

  /// Stopped trials end early, so they do not count while a running trial is ahead of the best.
  int count_towards_a_plateau(const TrialResult& trial, const Rank& rank) {
    const auto is_ahead = [this](const auto& live) {
      return live.second < best_.rank.cost - rules_.min_gain;
    };
    if (trial.state != TrialState::stopped || std::ranges::none_of(latest_, is_ahead)) ++counted_;
    if (extends_the_front(rank)) best_.at = counted_;
    return best_.add(rank, counted_, rules_.min_gain);
  }

  /// With several objectives, a trial gains if no earlier one is within `min_gain` on all of them.
  bool extends_the_front(const Rank& rank) {
    if (rank.all_costs.empty() || rank.is_partial || !rank.can_win()) return false;
    const auto is_near = [this](double earlier, double own) {
      return earlier <= own + rules_.min_gain;
    };
    for (const Costs& earlier : front_) {
      if (std::ranges::equal(earlier, rank.all_costs, is_near)) return false;
    }
    std::erase_if(front_, [&](const Costs& each) { return dominates(rank.all_costs, each); });
    front_.push_back(rank.all_costs);
    return true;
  }

  const Setup& setup_;
  StopRules rules_;
  std::unique_ptr<Scheduler> inner_;
  std::unordered_map<int, BestSoFar> own_best_;
  BestSoFar best_;
  std::vector<Costs> front_;
  std::unordered_map<int, double> latest_;  ///< Of each trial that has not ended.
  std::unordered_set<int> at_an_end_;
  int counted_ = 0;
  std::string reason_;  ///< To end the experiment.
};

}  // namespace

MakeScheduler with_stop_rules(const StopRules& rules, MakeScheduler inner) {
  if (!rules.target && rules.plateau_trials == 0 && rules.plateau_iterations == 0) return inner;
  return [rules, inner = std::move(inner)](const Setup& setup) -> std::unique_ptr<Scheduler> {
    std::unique_ptr<Scheduler> made = inner ? inner(setup) : std::make_unique<StopAt>(0);
    if (!made) return nullptr;
    return std::make_unique<UnderStopRules>(setup, rules, std::move(made));
  };
}

bool has_reached_an_end(const Scheduler& scheduler, int trial_id) {
  const auto* const rules = dynamic_cast<const UnderStopRules*>(&scheduler);
  return rules != nullptr && rules->has_reached_an_end(trial_id);
}

MakeScheduler stop_at(int iteration) {
  return [iteration](const Setup& /*setup*/) { return std::make_unique<StopAt>(iteration); };
}

}  // namespace tuned::tune::detail
