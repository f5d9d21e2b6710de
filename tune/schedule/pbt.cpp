// Jaderberg et al., "Population Based Training of Neural Networks", 2017: truncation selection, and
// exploration by perturbing or resampling. All members pause at each interval before any is judged,
// so the population may be larger than the cluster, and the outcome does not depend on timing.
// Several objectives are ranked as in Dushatskiy et al., "Multi-Objective Population Based
// Training", 2023: by non-dominated sorting.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <tuned/tune/schedulers.hpp>
#include <tuple>

#include "tune/schedule/rung.hpp"
#include "tune/search/pareto/dominance.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/space/check.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune {
namespace {

using detail::Draws;

/// Perturbs a value: a positive real by a fifth, as in the paper; any other by a tenth of its
/// range, or else to the next value.
Value nudged(const Domain& domain, const Value& value, bool upwards) {
  if (!domain.contains(value)) return value;  // A first point may lie outside an open domain.
  const double low = domain.low().as<double>().value_or(0);
  if (!domain.size() && domain.kind() == Domain::Kind::real && low > 0) {
    return std::clamp(*value.as<double>() * (upwards ? 1.2 : 0.8), low,
                      *domain.high().as<double>());
  }
  const double unit = domain.to_unit(value);
  for (int tenths = 1; tenths <= 10; ++tenths) {
    Value next = domain.from_unit(unit + tenths * (upwards ? 0.1 : -0.1));
    if (next != value) return next;
  }
  return value;
}

/// A member as it was at one selection.
struct Contender {
  double violation = 0;
  detail::Costs costs;
};

/// Their ids, the best first. Those that break a constraint come last, the nearest first.
std::vector<int> selection_order(const std::map<int, Contender>& contenders) {
  std::vector<int> feasible;
  std::vector<detail::Costs> costs;
  std::vector<int> others;
  for (const auto& [id, contender] : contenders) {
    (contender.violation == 0 ? feasible : others).push_back(id);
    if (contender.violation == 0) costs.push_back(contender.costs);
  }
  std::ranges::stable_sort(others, {}, [&contenders](int id) {
    return std::tie(contenders.at(id).violation, contenders.at(id).costs);
  });
  std::vector<int> ids;
  ids.reserve(contenders.size());
  for (const std::size_t at : detail::crowded_order(costs)) ids.push_back(feasible[at]);
  ids.insert(ids.end(), others.begin(), others.end());
  return ids;
}

class Pbt final : public Scheduler {
 public:
  Pbt(Setup setup, PbtOptions options) : setup_(std::move(setup)), options_(std::move(options)) {}

  void on_start(int trial_id, const Params& params) override {
    members_[trial_id] = {.params = params, .due = std::max(options_.interval, options_.burn_in)};
    next_id_ = trial_id + 1;
    ++population_;
  }

  void on_clone(int trial_id, int source_id) override {
    const Member& source = members_.at(source_id);
    members_.at(trial_id).due = source.due;
    members_.at(trial_id).generation = source.generation;
    --population_;
  }

  Decision on_report(const Report& report) override {
    Member& member = members_.at(report.trial_id);
    member.is_paused = false;  // In a replay, a report is the only sign that it went on.
    for (const std::string& name : goal_names_) {
      if (const auto value = detail::reported_value(report, name)) member.latest[name] = *value;
    }
    if (!report.value || report.iteration < member.due || is_past_the_end(report.iteration)) {
      return Decision::proceed;
    }
    member.due = (std::int64_t{report.iteration} / options_.interval + 1) * options_.interval;
    member.latest[setup_.metric] = *report.value;
    member.is_paused = std::isfinite(*report.value);
    contenders_[++member.generation][report.trial_id] = {
        member.is_paused ? detail::known_violation(setup_, member.latest) : HUGE_VAL,
        setup_.costs(member.latest)};
    return member.is_paused ? Decision::pause : Decision::stop;
  }

  [[nodiscard]] std::optional<int> next_decision(int trial_id, int iteration) const override {
    const std::int64_t due = std::max<std::int64_t>(members_.at(trial_id).due, iteration + 1);
    return is_past_the_end(due) ? std::nullopt : std::optional(static_cast<int>(due));
  }

  void on_end(const TrialResult& trial) override {
    members_.erase(trial.id);
    if (options_.refill ? trial.state == TrialState::completed : !trial.cut_short) --population_;
  }

  std::optional<Order> next_order(const Outlook& outlook) override {
    if (orders_.empty() && outlook.idle) select();
    return detail::take_first(orders_);
  }

 private:
  struct Member {
    Params params{};
    std::int64_t due = 0;  ///< The iteration of its next selection.
    int generation = 0;  ///< Counts its selections. Trials need not report at the same iterations.
    bool is_paused = false;
    Metrics latest{};  ///< Of the objectives and constraints.
  };

  [[nodiscard]] bool is_past_the_end(std::int64_t iteration) const {
    return iteration >= (setup_.max_iterations > 0 ? setup_.max_iterations : INT_MAX);
  }

  /// Judges the earliest generation that has paused members.
  void select() {
    int earliest = INT_MAX;
    for (const auto& [id, member] : members_) {
      if (member.is_paused) earliest = std::min(member.generation, earliest);
    }
    const std::map<int, Contender>& contenders = contenders_[earliest];
    const std::size_t size = contenders.size();
    const auto share = static_cast<std::size_t>(static_cast<double>(size) * options_.quantile);
    const std::size_t cut = std::min(std::max<std::size_t>(share, 1), size / 2);

    std::vector<int> survivors;
    std::vector<int> losers;
    for (std::size_t rank = 0; const int id : selection_order(contenders)) {
      const bool survives = rank++ < size - cut;
      const auto member = members_.find(id);
      if (member == members_.end() || member->second.generation != earliest) continue;
      if (std::exchange(member->second.is_paused, false))
        (survives ? survivors : losers).push_back(id);
    }
    const auto feasible = static_cast<std::size_t>(std::ranges::count_if(
        survivors, [&contenders](int id) { return contenders.at(id).violation == 0; }));
    const std::size_t sources =
        std::min(std::max<std::size_t>(cut, 1), feasible > 0 ? feasible : survivors.size());
    // Clones first: their sources must still be paused, and a crash must not shrink the population.
    const auto vacancies = population_ - std::ssize(members_) + std::ssize(losers);
    for (int made = 0; sources > 0 && made < vacancies; ++made) {
      Draws draws(~setup_.seed + 1, next_id_ + made);
      const int source = survivors[draws.below(sources)];
      orders_.push_back(Order::clone(source, explored(members_.at(source).params, draws)));
    }
    for (const int id : losers) orders_.push_back(Order::stop(id));
    for (const int id : survivors) orders_.push_back(Order::resume(id));
  }

  [[nodiscard]] Params explored(const Params& source, Draws& draws) const {
    constexpr int max_tries = 100;
    const detail::Names idle = detail::idle_names(setup_.space, source);
    for (int tries = 0; tries < max_tries; ++tries) {
      Params kept;
      for (const auto& [name, domain] : setup_.space) {
        if (idle.contains(name)) continue;
        if (domain.kind() == Domain::Kind::grid || std::ranges::count(options_.frozen, name) > 0) {
          kept.set(name, source.at(name));
        } else if (draws.unit() >= options_.resample) {
          kept.set(name, nudged(domain, source.at(name), draws.unit() < 0.5));
        }
      }
      Params params = draws.point(setup_.space, kept);
      if (!setup_.space.forbids(params)) return params;
    }
    return source;
  }

  Setup setup_;
  PbtOptions options_;
  std::vector<std::string> goal_names_ = detail::goal_metrics(setup_);
  std::map<int, Member> members_;
  std::map<int, std::map<int, Contender>> contenders_;  ///< By generation, and then by id.
  int population_ = 0;  ///< How many members there should be. One that completes is not replaced.
  int next_id_ = 0;
  std::deque<Order> orders_;
};

}  // namespace

MakeScheduler pbt(PbtOptions options) {
  return [options = std::move(options)](const Setup& setup) {
    if (setup.num_trials == 0) {  // PBT selects only once no further trial can start.
      throw Error(ErrorCode::invalid_argument,
                  "pbt: its population is num_samples. Set that to a number, such as 8.");
    }
    detail::check_setting("pbt", "interval", options.interval, 1);
    detail::check_setting("pbt", "quantile", options.quantile, 0.01, 0.5);
    detail::check_setting("pbt", "resample", options.resample, 0, 1);
    for (const std::string& name : options.frozen) {
      if (std::ranges::count(setup.space, name, &Space::Entry::first) > 0) continue;
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("pbt: frozen names {}, which the space lacks.", name));
    }
    return std::make_unique<Pbt>(setup, options);
  };
}

}  // namespace tuned::tune
