// Three kinds of step take turns: close to the best point, anywhere by expected improvement, and
// anywhere with extra exploration. While the best still improves, half the steps are close ones;
// after that most explore, since a model that has settled in one basin is too sure of the rest.
// Most also explore while a scheduler stops most trials: a poor guess then costs a few iterations,
// and a close step that gains a little costs all of them.
//
// In a discrete space there is nothing between a point and its neighbours for a close step to find.
// There, steps by expected improvement take turns with exploring ones.
//
// A Gaussian process is slow with very many trials, and of no use with very many parameters. There,
// CMA-ES and TPE take most turns, or all.
#include <algorithm>
#include <array>

#include "tune/search/gp/discrete_step.hpp"
#include "tune/search/gp/steps.hpp"
#include "tune/search/model/methods.hpp"
#include "tune/search/pareto/pareto_searcher.hpp"

namespace tuned::tune {
namespace detail {
namespace {

enum class Step { close, wide, exploring };

constexpr std::array mostly_close{Step::close, Step::wide, Step::close, Step::exploring};
constexpr std::array mostly_exploring{Step::close, Step::exploring, Step::wide, Step::exploring,
                                      Step::exploring};
constexpr double extra_exploration = 3;

/// From this trial on, the Gaussian process gets only one turn in so many.
constexpr int many_trials = 1000;
constexpr int turns_per_round = 8;
/// A budget of this size means cheap trials, so the time of a suggestion matters sooner.
constexpr int vast_budget = 5000;

/// Whether the latest trials have improved on the best, by a share of its lead over the first ones.
bool is_gaining(SuggestContext& context) {
  constexpr std::size_t first_trials = 24;
  constexpr int latest_trials = 8;  // And one more for each axis.
  constexpr double least_share = 1e-4;
  const std::vector<Sample>& ranking = context.ranking();
  const int since =
      context.trial_id() - latest_trials - static_cast<int>(context.encoding().size());
  const auto before =
      std::ranges::find_if(ranking, [since](const Sample& each) { return each.trial_id < since; });
  if (before == ranking.end()) return true;
  std::vector<double> first;
  for (const Sample& sample : context.samples()) {
    if (std::isfinite(sample.cost)) first.push_back(sample.cost);
    if (first.size() == first_trials) break;
  }
  std::ranges::sort(first);
  const double best = ranking.front().cost;
  return before->cost - best > least_share * (first[first.size() / 4] - best);
}

class Portfolio final : public Method {
 public:
  Portfolio(const Setup& setup, const Encoding& encoding)
      : is_too_wide_(encoding.size() > max_gp_axes),
        shares_from_(is_too_wide_                      ? 0
                     : setup.num_trials >= vast_budget ? many_trials / 4
                                                       : many_trials),
        cma_es_(cma_es_method(setup, encoding, {})) {
    if (!is_too_wide_ && is_discrete(encoding)) discrete_.emplace(encoding);
  }

  std::optional<Point> answer(SuggestContext& context) override {
    const int id = context.trial_id();
    if (id < shares_from_) return by_a_process(context, id);
    if (id % turns_per_round == 0 && !is_too_wide_)
      return by_a_process(context, id / turns_per_round);
    return (is_for_cma_es(id) ? cma_es_ : tpe_)->answer(context);
  }

  void learn(const Sample& sample) override {
    // Other methods' points would mislead CMA-ES about its step size.
    if (is_for_cma_es(sample.trial_id)) cma_es_->learn(sample);
  }

 private:
  [[nodiscard]] bool is_for_cma_es(int trial_id) const {
    return trial_id >= shares_from_ && trial_id % 2 == 1;
  }

  std::optional<Point> by_a_process(SuggestContext& context, int turn) {
    if (discrete_) return discrete_->answer_with(context, turn % 2 == 0 ? 1 : extra_exploration);
    const auto index = static_cast<std::size_t>(turn);
    const bool are_most_stopped =
        2 * context.history().num_stopped() > context.history().num_ended();
    const Step step = are_most_stopped || !is_gaining(context)
                          ? mostly_exploring.at(index % mostly_exploring.size())
                          : mostly_close.at(index % mostly_close.size());
    if (step == Step::close) {
      if (std::optional<Point> point = close_.answer(context)) return point;
    }
    return wide_.answer_with(context, step == Step::exploring ? extra_exploration : 1);
  }

  bool is_too_wide_;
  int shares_from_;
  /// Skips near-duplicates: close steps crowd around the best point, and would fill the model.
  WideStep wide_{{.blur = 0.01, .warps_axes = true}};
  CloseStep close_{wide_};
  std::optional<DiscreteStep> discrete_;
  std::unique_ptr<Method> cma_es_;
  std::unique_ptr<Method> tpe_ = tpe_method(TpeOptions().candidates);
};

}  // namespace
}  // namespace detail

MakeSearcher auto_search() {
  return [](const Setup& setup) {
    return detail::searcher_for_all_goals(setup, 0, detail::ParetoMethod::portfolio,
                                          [](const Setup& own, const detail::Encoding& encoding) {
                                            return std::make_unique<detail::Portfolio>(own,
                                                                                       encoding);
                                          });
  };
}

}  // namespace tuned::tune
