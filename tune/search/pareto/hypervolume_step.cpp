#include "tune/search/pareto/hypervolume_step.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "tune/search/gp/steps.hpp"
#include "tune/search/pareto/cost_model.hpp"
#include "tune/search/pareto/hypervolume_gain.hpp"
#include "tune/search/pareto/variation.hpp"
#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t num_first_candidates = 256;
constexpr std::size_t num_later_candidates = 48;
constexpr int refining_rounds = 6;
constexpr std::size_t num_refined = 4;
/// One more trial changes a fitted shape little, and there is a shape to fit for each goal.
constexpr int max_refining_effort = 8;
constexpr std::size_t max_believed = 40;
constexpr std::size_t max_believed_failures = 16;
/// The reference point lies this share of the front's extent beyond it, so that its ends count.
constexpr double reference_margin = 0.1;

using Corner = HypervolumeGain::Corner;

/// A model's time grows with about the square of its samples, and all goals share one budget.
std::size_t samples_for_each(std::size_t goals, std::size_t axes) {
  const double share = std::clamp(std::sqrt(1.3 / static_cast<double>(goals)), 0.3, 1.0);
  return static_cast<std::size_t>(share * static_cast<double>(max_samples_for(axes)));
}

/// The better half of `most` by rank, and the rest evenly from all others.
std::vector<const TrialCosts*> modelled_trials(std::span<const TrialCosts* const> ranking,
                                               std::size_t most) {
  if (ranking.size() <= most) return {ranking.begin(), ranking.end()};
  const std::size_t half = most / 2;
  std::vector<const TrialCosts*> trials;
  for (std::size_t at = 0; at < half; ++at) {
    trials.push_back(ranking[at]);
    trials.push_back(ranking[half + at * (ranking.size() - half) / half]);
  }
  return trials;
}

/// Scores points by the models of all goals.
class FrontAcquisition {
 public:
  FrontAcquisition(const Outcomes& outcomes, std::vector<CostModel> models)
      : outcomes_(outcomes), models_(std::move(models)) {
    for (std::size_t goal = 0; goal < outcomes.num_objectives(); ++goal) {
      if (!models_[goal].is_flat()) axes_.push_back(goal);
    }
  }

  /// Takes the front from the models' means, which have less noise than the trials' own costs.
  /// Running trials count with what is predicted of them, so that concurrent ones differ.
  void find_front(std::span<const TrialCosts* const> trials, std::vector<Point> points) {
    const std::size_t num_running = points.size();
    for (const TrialCosts* trial : trials) points.push_back(trial->point);
    const Beliefs beliefs = predict(points);
    std::vector<Corner> corners;
    std::vector<Costs> costs;
    std::vector<const Point*> places;
    for (std::size_t at = 0; at < points.size(); ++at) {
      const TrialCosts* trial = at < num_running ? nullptr : trials[at - num_running];
      if (!seems_feasible(trial, beliefs, at)) continue;
      Corner& corner = corners.emplace_back();
      for (const std::size_t goal : axes_) {
        corner.levels.push_back(beliefs[goal][at].mean);
        corner.costs.push_back(models_[goal].cost_of(corner.levels.back()));
      }
      costs.push_back(corner.costs);
      places.push_back(&points[at]);
    }
    if (costs.empty()) return;
    std::vector<std::size_t> order = crowded_order(costs);
    order.resize(sort_into_fronts(costs).front().size());
    for (const std::size_t at : order) {
      front_.push_back(corners[at]);
      leaders_.push_back(*places[at]);
    }
  }

  void assume(std::span<const Point> points) {
    for (CostModel& model : models_) model.assume(points);
  }

  /// Returns whether scores tell points apart.
  bool aim(HypervolumeStep::Scope scope, Draws& draws) {
    // Until a trial is feasible, the chance of that is all that counts.
    if (front_.empty()) {
      return !std::ranges::all_of(std::span(models_).subspan(outcomes_.num_objectives()),
                                  &CostModel::is_flat);
    }
    if (axes_.empty()) return false;
    Corner reference{beyond_the_front(), {}};
    if (scope == HypervolumeStep::Scope::core) narrow(reference.costs, draws);
    std::vector<double> slopes;
    for (std::size_t axis = 0; const std::size_t goal : axes_) {
      const CostModel& model = models_[goal];
      reference.levels.push_back(model.level_of(reference.costs[axis]));
      double lowest = reference.costs[axis];
      for (const Corner& corner : front_) lowest = std::min(lowest, corner.costs[axis]);
      const double step = model.spread() / 100;
      slopes.push_back(step / (model.level_of(lowest) - model.level_of(lowest - step)));
      ++axis;
    }
    gain_.emplace(front_, reference, std::move(slopes));
    return true;
  }

  /// The points of the front.
  [[nodiscard]] const std::vector<Point>& leaders() const { return leaders_; }

  /// As logarithms.
  [[nodiscard]] std::vector<double> scores(std::span<const Point> points) const {
    const Beliefs beliefs = predict(points);
    std::vector<double> logs;
    std::vector<CostModel::Belief> own;
    for (std::size_t at = 0; at < points.size(); ++at) {
      own.clear();
      for (const std::size_t goal : axes_) own.push_back(beliefs[goal][at]);
      double score = gain_ ? std::log(gain_->expected(own)) : 0;
      for (std::size_t goal = outcomes_.num_objectives(); goal < models_.size(); ++goal) {
        if (models_[goal].is_flat()) continue;
        const auto [mean, deviation] = beliefs[goal][at];
        const double z = (models_[goal].level_of(outcomes_.bound(goal)) - mean) / deviation;
        // Far out, the chance would round to 0.
        score += z > -30 ? std::log(normal_share_below(z)) : -z * z / 2 - std::log(-3 * z);
      }
      logs.push_back(std::isnan(score) ? -HUGE_VAL : score);
    }
    return logs;
  }

 private:
  using Beliefs = std::vector<std::vector<CostModel::Belief>>;  ///< By goal and point.

  [[nodiscard]] Beliefs predict(std::span<const Point> points) const {
    Beliefs beliefs;
    for (const CostModel& model : models_) beliefs.push_back(model.predict(points));
    return beliefs;
  }

  /// By the trial's own costs where it has them, and otherwise by the models.
  [[nodiscard]] bool seems_feasible(const TrialCosts* trial, const Beliefs& beliefs,
                                    std::size_t at) const {
    for (std::size_t goal = outcomes_.num_objectives(); goal < models_.size(); ++goal) {
      if (trial != nullptr && !std::isnan(trial->costs[goal])) continue;
      if (models_[goal].cost_of(beliefs[goal][at].mean) > outcomes_.bound(goal)) return false;
    }
    return trial == nullptr || outcomes_.violation(*trial) == 0;
  }

  [[nodiscard]] Costs beyond_the_front() const {
    Costs reference;
    for (std::size_t axis = 0; axis < axes_.size(); ++axis) {
      const auto cost = [axis](const Corner& corner) { return corner.costs[axis]; };
      const auto [best, worst] = std::ranges::minmax_element(front_, {}, cost);
      const double extent = cost(*worst) - cost(*best);
      reference.push_back(cost(*worst) +
                          reference_margin * (extent > 0 ? extent : models_[axes_[axis]].spread()));
    }
    return reference;
  }

  /// Moves the reference to typical untuned costs, if some of the front beats those. Their quantile
  /// is drawn, so the core has no sharp edge.
  void narrow(Costs& reference, Draws& draws) const {
    Costs typical;
    for (const std::size_t goal : axes_) {
      typical.push_back(outcomes_.untuned_cost(goal, std::lerp(0.4, 0.8, draws.unit())));
    }
    const auto is_inside = [&typical](const Corner& corner) {
      return std::ranges::equal(corner.costs, typical, std::less{});
    };
    if (std::ranges::any_of(front_, is_inside)) reference = std::move(typical);
  }

  const Outcomes& outcomes_;
  std::vector<CostModel> models_;
  std::vector<std::size_t> axes_;  ///< The objectives that vary.
  std::vector<Corner> front_;
  std::vector<Point> leaders_;
  std::optional<HypervolumeGain> gain_;
};

/// Points from anywhere, and from near the front and the other good trials.
std::vector<Point> first_candidates(SuggestContext& context, std::vector<Point> parents,
                                    std::span<const TrialCosts* const> ranking) {
  for (const TrialCosts* trial : ranking.first(std::min(ranking.size(), 4 + parents.size()))) {
    parents.push_back(trial->point);
  }
  const auto parent = [&]() -> const Point& {
    return parents[context.draws().below(parents.size())];
  };
  std::vector<Point> points;
  while (points.size() < num_first_candidates) {
    points.push_back(context.random_point());
    const Point& one = parent();
    points.push_back(crossed(context, one, parent()));
    points.push_back(mutated(context, parent()));
    points.push_back(mutated(context, parent()));
  }
  return points;
}

/// The allowed point of the highest score, after rounds that mutate the best so far.
std::optional<Point> refined_best(SuggestContext& context, const FrontAcquisition& acquisition,
                                  std::vector<Point> points) {
  std::multimap<double, Point, std::greater<>> best;
  for (int round = 0; round <= refining_rounds; ++round) {
    for (auto point = points.begin(); const double score : acquisition.scores(points)) {
      const double least = best.size() < num_refined ? -HUGE_VAL : best.rbegin()->first;
      if (score > least && !best.contains(score) && context.allows(*point))
        best.emplace(score, *point);
      if (best.size() > num_refined) best.erase(std::prev(best.end()));
      ++point;
    }
    if (best.empty()) return std::nullopt;
    points.clear();
    while (points.size() < num_later_candidates) {
      for (const auto& entry : best) points.push_back(mutated(context, entry.second));
    }
  }
  return best.begin()->second;
}

}  // namespace

std::optional<Point> HypervolumeStep::answer(SuggestContext& context,
                                             std::span<const TrialCosts* const> ranking,
                                             Scope scope) {
  const Encoding& encoding = context.encoding();
  const auto trials = modelled_trials(ranking, samples_for_each(shapes_.size(), encoding.size()));
  const int affordable = effort_for(trials.size(), encoding.size());
  int effort = std::min(affordable, max_refining_effort);
  // Refit from scratch at times: a shape that is only refined keeps its early mistakes.
  if (2 * trials.size() >= 3 * fitted_at_) {
    for (GaussianProcess::Shape& shape : shapes_) shape.clear();
    fitted_at_ = trials.size();
    effort = std::min(3 * effort, 2 * affordable);
  }
  std::vector<CostModel> models;
  for (std::size_t goal = 0; goal < shapes_.size(); ++goal) {
    const auto lacks = [goal](const TrialCosts* trial) { return std::isnan(trial->costs[goal]); };
    if (std::ranges::all_of(trials, lacks)) return std::nullopt;
    models.emplace_back(encoding, trials, goal, shapes_[goal], effort);
  }

  std::vector<Point> believed;
  const auto& running = outcomes_.running();
  for (auto each = running.rbegin(); each != running.rend() && believed.size() < max_believed;
       ++each) {
    believed.push_back(encoding.encode(each->second));
  }
  FrontAcquisition acquisition(outcomes_, std::move(models));
  acquisition.find_front(trials, believed);
  const std::size_t most = believed.size() + max_believed_failures;
  const std::vector<Sample>& samples = context.samples();
  for (auto each = samples.rbegin(); each != samples.rend() && believed.size() < most; ++each) {
    if (has_failed(*each)) believed.push_back(*each->point);
  }
  acquisition.assume(believed);
  if (!acquisition.aim(scope, context.draws())) return std::nullopt;
  return refined_best(context, acquisition,
                      first_candidates(context, acquisition.leaders(), ranking));
}

}  // namespace tuned::tune::detail
