#include "tune/search/pareto/pareto_searcher.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "tune/search/gp/acquisition_optimizer.hpp"
#include "tune/search/pareto/goals.hpp"
#include "tune/search/pareto/hypervolume_step.hpp"
#include "tune/search/pareto/variation.hpp"

namespace tuned::tune {
namespace detail {
namespace {

using RankedTrials = std::span<const TrialCosts* const>;

enum class ParetoTurn { core, whole, one_end };

/// Seven, so that the plain method's own cycles of steps all get their turns.
constexpr std::array pareto_turns{ParetoTurn::core,    ParetoTurn::whole, ParetoTurn::core,
                                  ParetoTurn::one_end, ParetoTurn::whole, ParetoTurn::core,
                                  ParetoTurn::one_end};

/// From this trial on, the portfolio's models get only one turn in so many.
constexpr int evolves_from = 500;
constexpr int turns_per_model_step = 8;
/// A budget of this size means cheap trials, so the time of a suggestion matters sooner.
constexpr int budget_of_cheap_trials = 5000;

/// One objective's costs, where a trial that breaks a constraint is behind the best feasible one,
/// and the more so the worse it breaks it.
std::vector<double> penalized_costs(const Outcomes& outcomes, RankedTrials trials,
                                    std::size_t goal) {
  std::vector<double> costs;
  std::vector<double> violations;
  double best = INFINITY;
  double worst_violation = 0;
  for (const TrialCosts* trial : trials) {
    costs.push_back(trial->costs[goal]);
    violations.push_back(outcomes.violation(*trial));
    if (violations.back() == 0) best = std::fmin(best, costs.back());
    worst_violation = std::max(worst_violation, violations.back());
  }
  if (std::isinf(best)) return violations;
  const double spread = outcomes.untuned_cost(goal, 1) - outcomes.untuned_cost(goal, 0);
  for (std::size_t at = 0; at < costs.size(); ++at) {
    if (violations[at] == 0) continue;
    costs[at] =
        std::max(costs[at], best) + (spread > 0 ? spread : 1) * violations[at] / worst_violation;
  }
  return costs;
}

/// Chooses points by all goals. The context that it is given knows only the first objective.
class ParetoSteps final : public Method {
 public:
  /// `outcomes` and `request`, which is the current one, must outlive it.
  ParetoSteps(const Setup& setup, const Encoding& encoding, Outcomes& outcomes,
              const Request& request, ParetoMethod method, const MakeMethod& plain)
      : by_cost_(narrowed_to({"cost", Mode::min}, setup)),
        outcomes_(outcomes),
        request_(request),
        method_(method),
        hypervolume_(outcomes) {
    for (std::size_t goal = 0; plain && goal < outcomes.num_objectives(); ++goal) {
      plain_.push_back(plain(by_cost_, encoding));
    }
    if (encoding.size() > max_gp_axes && method != ParetoMethod::by_rank)
      method_ = ParetoMethod::evolution;
  }

  std::optional<Point> answer(SuggestContext& context) override {
    const std::vector<const TrialCosts*> ranking = outcomes_.ranking();
    if (ranking.empty()) return std::nullopt;
    std::optional<Point> point = by_a_model(context, ranking);
    // Where no trial differs from another, there is nothing to breed from.
    const bool is_flat = std::ranges::all_of(
        ranking, [&](const TrialCosts* trial) { return trial->costs == ranking.front()->costs; });
    return point || is_flat ? point : offspring(context, ranking);
  }

 private:
  std::optional<Point> by_a_model(SuggestContext& context, RankedTrials ranking) {
    if (method_ == ParetoMethod::evolution) return std::nullopt;
    if (method_ == ParetoMethod::by_rank) {
      std::vector<double> places(ranking.size());
      std::iota(places.begin(), places.end(), 0);
      return by_plain_method(*plain_.front(), context, ranking, places);
    }
    const int turn = context.trial_id();
    const int late =
        by_cost_.num_trials >= budget_of_cheap_trials ? evolves_from / 2 : evolves_from;
    const bool is_late = method_ == ParetoMethod::portfolio && turn >= late;
    if (is_late && turn % turns_per_model_step != 0) return std::nullopt;
    const ParetoTurn kind = pareto_turns.at(static_cast<std::size_t>(turn) % pareto_turns.size());
    if (kind == ParetoTurn::one_end && !is_late) {
      const std::size_t goal = context.draws().below(plain_.size());
      if (auto point = by_plain_method(*plain_[goal], context, ranking,
                                       penalized_costs(outcomes_, ranking, goal)))
        return point;
    }
    return hypervolume_.answer(
        context, ranking,
        kind == ParetoTurn::core ? HypervolumeStep::Scope::core : HypervolumeStep::Scope::whole);
  }

  /// Asks `method` as if the trials had had these costs. One that is NaN leaves its trial out.
  std::optional<Point> by_plain_method(Method& method, SuggestContext& context, RankedTrials trials,
                                       std::span<const double> costs) {
    const Encoding& encoding = context.encoding();
    std::map<int, std::pair<Params, double>> ended;
    for (auto cost = costs.begin(); const TrialCosts* trial : trials) {
      if (!std::isnan(*cost)) ended[trial->trial_id] = {trial->params, *cost};
      ++cost;
    }
    const std::vector<Sample>& samples = context.samples();
    for (const Sample& sample :
         std::span(samples).last(std::min(samples.size(), max_failures_seen))) {
      if (has_failed(sample)) ended[sample.trial_id] = {encoding.decode(*sample.point), NAN};
    }
    History history(by_cost_, encoding);
    for (const auto& [id, trial] : ended) {
      history.on_start(id, trial.first);
      history.on_end({.id = id,
                      .state = TrialState::completed,
                      .params = trial.first,
                      .iteration = 1,
                      .metrics = {{by_cost_.metric, trial.second}},
                      .attempts = 1});
    }
    for (const auto& [id, params] : outcomes_.running()) {
      if (!ended.contains(id)) history.on_start(id, params);
    }
    SuggestContext recast(by_cost_, encoding, history, request_, Draws(context.draws().bits(), 0));
    if (recast.ranking().empty()) return std::nullopt;
    std::optional<Point> point = method.answer(recast);
    return point && context.allows(*point) ? point : std::nullopt;
  }

  /// A plain method hears of the failures among so many of the newest trials.
  static constexpr std::size_t max_failures_seen = 512;

  Setup by_cost_;
  Outcomes& outcomes_;
  const Request& request_;
  ParetoMethod method_;
  HypervolumeStep hypervolume_;
  std::vector<std::unique_ptr<Method>> plain_;  ///< By objective, since each keeps what it fitted.
};

/// Keeps the outcomes, and leaves the first points and the failures to a searcher for one cost.
class ParetoSearcher final : public Searcher {
 public:
  ParetoSearcher(Setup setup, int initial_trials, ParetoMethod method, const MakeMethod& plain)
      : setup_(std::move(setup)), encoding_(setup_.space), outcomes_(setup_, encoding_) {
    inner_ = searcher_by(narrowed_to(objectives_of(setup_).front(), setup_), initial_trials,
                         [&](const Setup& own, const Encoding& encoding) {
                           return std::make_unique<ParetoSteps>(own, encoding, outcomes_, request_,
                                                                method, plain);
                         });
  }

  Suggestion suggest(const Request& request) override {
    request_ = request;
    return inner_->suggest(request);
  }

  void on_start(int trial_id, const Params& params) override {
    outcomes_.on_start(trial_id, params);
    inner_->on_start(trial_id, params);
  }

  void on_clone(int trial_id, int source_id) override { inner_->on_clone(trial_id, source_id); }

  void on_report(const Report& report) override {
    outcomes_.on_report(report);
    inner_->on_report(report);
  }

  void on_end(const TrialResult& trial) override {
    TrialResult seen = trial;
    if (!outcomes_.on_end(trial)) seen.state = TrialState::failed;
    inner_->on_end(seen);
  }

 private:
  Setup setup_;
  Encoding encoding_;
  Outcomes outcomes_;
  Request request_;
  std::unique_ptr<Searcher> inner_;
};

}  // namespace

std::unique_ptr<Searcher> searcher_for_all_goals(const Setup& setup, int initial_trials,
                                                 ParetoMethod method, const MakeMethod& plain) {
  if (!has_several_goals(setup) && plain) return searcher_by(setup, initial_trials, plain);
  return std::make_unique<ParetoSearcher>(setup, initial_trials, method, plain);
}

}  // namespace detail

MakeSearcher nsga2() {
  return [](const Setup& setup) {
    return detail::searcher_for_all_goals(setup, 0, detail::ParetoMethod::evolution, {});
  };
}

}  // namespace tuned::tune
