#include "tune/analysis/confirmation_plan.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "tune/analysis/confirmation.hpp"
#include "tune/schedule/interval.hpp"

namespace tuned::tune::detail {
namespace {

/// Fewer runs say too little of the noise. It is irace's default too.
constexpr std::size_t rounds_before_a_test = 5;

}  // namespace

ConfirmationPlan::ConfirmationPlan(const Input& input) : input_(input) {
  for (const int trial_id : input.finalists) finalists_.push_back({trial_id});
  for (const int trial_id : input.reserves)
    finalists_.push_back({.trial_id = trial_id, .is_racing = false});
  if (input.baseline) baseline_ = Setting{*input.baseline};
}

std::optional<ConfirmationPlan::Run> ConfirmationPlan::next() const {
  const bool is_final = is_race_over();
  std::vector<const Setting*> settings;
  for (const Setting& finalist : finalists_) {
    if (finalist.is_racing) settings.push_back(&finalist);
  }
  if (is_final) settings = in_the_final();
  if (settings.empty()) return std::nullopt;
  const auto started = [is_final](const Setting* setting) {
    return static_cast<int>((is_final ? setting->final_costs : setting->race_costs).size());
  };
  const int round = started(std::ranges::min(settings, {}, started));
  if (round >= (is_final ? input_.final : input_.race).runs) return std::nullopt;
  // Every other round goes backwards, so that a warm cache or a drift favours no setting.
  if (round % 2 == 1) std::ranges::reverse(settings);
  return Run{std::ranges::min(settings, {}, started)->trial_id,
             is_final ? input_.race.runs + round : round};
}

void ConfirmationPlan::on_start(Run run) { cost_of(run) = NAN; }

void ConfirmationPlan::on_end(Run run, double cost, const Metrics& metrics) {
  cost_of(run) = cost;
  Setting& setting = setting_of(run.trial_id);
  const bool is_final = run.number >= input_.race.runs;
  Totals& totals = is_final ? setting.final_totals : setting.race_totals;
  totals.metrics.add(metrics);
  const bool has_all_runs = ++totals.runs == (is_final ? input_.final : input_.race).runs;
  const bool breaks =
      has_all_runs && std::isfinite(cost) && !setting.is_out && breaks_a_constraint(totals);
  has_seen_a_breach_ = has_seen_a_breach_ || breaks;
  if (breaks || !std::isfinite(cost)) {
    setting.is_out = true;
    setting.is_racing = false;
  }
  judge_rounds();
}

std::optional<Confirmation> ConfirmationPlan::result() const {
  const std::vector<const Setting*> settings = in_the_final();
  const auto has_ended = [this](const Setting* setting) {
    return std::ranges::count_if(setting->final_costs, [](double cost) {
             return std::isfinite(cost);
           }) == input_.final.runs;
  };
  if (settings.empty() && has_seen_a_breach_) return Confirmation{.trial_id = no_winner};
  if (settings.empty() || !std::ranges::all_of(settings, has_ended)) return std::nullopt;

  Confirmation result{.runs = input_.final.runs, .baseline_id = input_.baseline};
  const Setting* winner = settings.front();
  if (baseline_ && !baseline_->is_out) {
    result.gain = interval_of(differences(baseline_->final_costs, winner->final_costs),
                              input_.final.instances);
    if (result.gain->mean < 0 || (result.gain->mean == 0 && input_.baseline_wins_a_tie)) {
      winner = &*baseline_;
      result.gain = Interval{};
    }
  }
  const Interval cost = interval_of(winner->final_costs, input_.final.instances);
  result.trial_id = winner->trial_id;
  result.value = input_.mode == Mode::min ? cost : Interval{-cost.mean, -cost.high, -cost.low};
  return result;
}

ConfirmationPlan::Setting& ConfirmationPlan::setting_of(int trial_id) {
  if (baseline_ && baseline_->trial_id == trial_id) return *baseline_;
  const auto found = std::ranges::find(finalists_, trial_id, &Setting::trial_id);
  return finalists_.at(static_cast<std::size_t>(found - finalists_.begin()));
}

double& ConfirmationPlan::cost_of(Run run) {
  Setting& setting = setting_of(run.trial_id);
  const bool is_final = run.number >= input_.race.runs;
  std::vector<double>& costs = is_final ? setting.final_costs : setting.race_costs;
  const auto round = static_cast<std::size_t>(run.number - (is_final ? input_.race.runs : 0));
  if (costs.size() <= round) costs.resize(round + 1, NAN);
  return costs[round];
}

bool ConfirmationPlan::is_race_over() const {
  return static_cast<int>(rounds_) == input_.race.runs ||
         std::ranges::count(finalists_, true, &Setting::is_racing) < 2;
}

bool ConfirmationPlan::breaks_a_constraint(const Totals& totals) const {
  return Setup{.constraints = input_.constraints}.violation(totals.metrics.means()) > 0;
}

void ConfirmationPlan::judge_rounds() {
  const auto is_ready = [this](const Setting& finalist) {
    return !finalist.is_racing ||
           (rounds_ < finalist.race_costs.size() && !std::isnan(finalist.race_costs[rounds_]));
  };
  while (!is_race_over() && std::ranges::all_of(finalists_, is_ready)) {
    ++rounds_;
    for (Setting& finalist : finalists_) {
      if (finalist.is_racing) finalist.sum += finalist.race_costs[finalist.rounds++];
    }
    if (rounds_ < rounds_before_a_test) continue;
    const auto best = std::span(leader()->race_costs).first(rounds_);
    for (Setting& finalist : finalists_) {
      if (!finalist.is_racing) continue;
      finalist.is_racing =
          interval_of(differences(finalist.race_costs, best), input_.race.instances).low <= 0;
    }
  }
}

const ConfirmationPlan::Setting* ConfirmationPlan::leader() const {
  const auto best = std::ranges::min_element(finalists_, {}, [this](const Setting& finalist) {
    return std::tuple(finalist.is_out, rounds_ - finalist.rounds, finalist.sum);
  });
  return best == finalists_.end() || best->is_out ? nullptr : &*best;
}

std::vector<const ConfirmationPlan::Setting*> ConfirmationPlan::in_the_final() const {
  std::vector<const Setting*> settings;
  if (const Setting* best = leader()) settings.push_back(best);
  if (baseline_ && !baseline_->is_out) settings.push_back(&*baseline_);
  return settings;
}

}  // namespace tuned::tune::detail
