#include "tune/search/gp/discrete_step.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <ranges>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

/// What the prior's lengths are multiplied by. Failures have sharper edges than costs.
constexpr double cost_smoothness = 1.4;
constexpr double failure_smoothness = 0.7;

/// The best usable point among those that it is shown.
class DiscreteAcquisition {
 public:
  /// `failures` may be null. All must outlive it.
  DiscreteAcquisition(SuggestContext& context, const Features& features, GaussianProcess& costs,
                      const GaussianProcess* failures, double exploration)
      : context_(context),
        features_(features),
        costs_(costs),
        failures_(failures),
        exploration_(exploration),
        incumbent_(std::ranges::min(costs.fitted())) {
    // As AcquisitionOptimizer does: a trial without a cost leaves nothing to explore at its point.
    constexpr std::size_t max_assumed = 40;
    std::vector<GaussianProcess::Input> inputs;
    const std::vector<const Point*> silent = context.history().silent();
    for (const Point* point : std::span(silent).last(std::min(silent.size(), max_assumed))) {
      inputs.push_back(features.of(*point));
    }
    for (const auto& belief : costs.predict(inputs)) incumbent_ = std::min(incumbent_, belief.mean);
    const std::size_t most = inputs.size() + max_assumed;
    for (const Sample& sample : std::views::reverse(context.samples())) {
      if (has_failed(sample) && inputs.size() < most) inputs.push_back(features.of(*sample.point));
    }
    costs.assume(inputs);
  }

  /// Whether one of the points, once settled, is the new best.
  bool consider(std::vector<Point> points) {
    std::vector<GaussianProcess::Input> inputs;
    std::vector<Point> usable;
    for (Point& point : points) {
      context_.settle(point);
      GaussianProcess::Input input = features_.of(point);
      if (!seen_.insert(input).second || !context_.can_use(point)) continue;
      inputs.push_back(std::move(input));
      usable.push_back(std::move(point));
    }
    const double before = best_score_;
    const std::vector<GaussianProcess::Belief> beliefs = costs_.predict(inputs);
    for (std::size_t at = 0; at < usable.size(); ++at) {
      double score = log_gain(beliefs[at]);
      if (score > best_score_) score += log_chance_of_success(inputs[at]);
      if (score > best_score_) {
        best_score_ = score;
        best_ = std::move(usable[at]);
      }
    }
    return best_score_ > before;
  }

  [[nodiscard]] const std::optional<Point>& best() const { return best_; }

 private:
  // The augmented expected improvement of Huang et al. (2006). A trial teaches little where the
  // noise outweighs the model's doubt, so a point runs again only while its mean is in question.
  [[nodiscard]] double log_gain(const GaussianProcess::Belief& belief) const {
    const double noise = costs_.noise();
    return log_expected_improvement(incumbent_ - belief.mean, exploration_ * belief.deviation)
               .value +
           std::log1p(-noise / std::hypot(noise, belief.deviation));
  }

  [[nodiscard]] double log_chance_of_success(const GaussianProcess::Input& input) const {
    if (failures_ == nullptr) return 0;
    const auto [mean, deviation] = failures_->predict({&input, 1}).front();
    const double z = (failures_->highest() / 2 - mean) / std::hypot(deviation, failures_->noise());
    // Far out, where the share would round to 0, its logarithm falls as the density's does.
    return z > -20 ? std::log(normal_share_below(z)) : -z * z / 2 - 4;
  }

  SuggestContext& context_;
  const Features& features_;
  const GaussianProcess& costs_;
  const GaussianProcess* failures_;
  double exploration_;
  double incumbent_;
  std::set<GaussianProcess::Input> seen_;
  std::optional<Point> best_;
  double best_score_ = -INFINITY;
};

/// The point itself, and some or all of those that differ from it in one parameter.
std::vector<Point> one_change_from(const Point& point, SuggestContext& context) {
  constexpr std::size_t most = 64;
  std::vector<std::pair<std::size_t, double>> moves;
  for (std::size_t index = 0; index < point.size(); ++index) {
    if (std::isnan(point[index]) || context.is_given(index)) continue;
    const Axis& axis = context.encoding()[index];
    for (std::size_t at = 0; at < static_cast<std::size_t>(axis.count); ++at) {
      const double coordinate = axis.coordinate_of(axis.domain->at(at));
      if (coordinate != point[index]) moves.emplace_back(index, coordinate);
    }
  }
  std::vector<Point> points{point};
  for (; !moves.empty() && points.size() < most; moves.pop_back()) {
    std::swap(moves[context.draws().below(moves.size())], moves.back());
    points.emplace_back(point)[moves.back().first] = moves.back().second;
  }
  return points;
}

/// In turn: anywhere, and a leader with about half its values drawn anew.
std::vector<Point> far_points(std::span<const Sample> ranking, Draws& draws) {
  constexpr std::size_t count = 48;
  constexpr std::size_t leaders = 5;
  std::vector<Point> points;
  while (points.size() < count) {
    const double chance = points.size() % 2 == 0 ? 1 : 0.5;
    const Sample& leader = ranking[draws.below(std::min(leaders, ranking.size()))];
    for (double& coordinate : points.emplace_back(*leader.point)) {
      if (draws.unit() < chance) coordinate = idle;
    }
  }
  return points;
}

GaussianProcess::Data data_of(std::span<const Sample> samples, const Features& features,
                              double smoothness) {
  GaussianProcess::Data data{.is_categorical = features.is_categorical(), .smoothness = smoothness};
  for (const Sample& sample : samples) {
    data.inputs.push_back(features.of(*sample.point));
    data.costs.push_back(sample.cost);
  }
  return data;
}

/// The best first. Failures are left out, since they have a model of their own.
std::vector<Sample> successes_of(const SuggestContext& context, std::size_t most) {
  std::vector<Sample> ranking;
  std::ranges::remove_copy_if(context.samples(), std::back_inserter(ranking), has_failed);
  std::ranges::stable_sort(ranking, {}, &Sample::cost);
  return spread_of(context.encoding(), ranking, most, 0);
}

/// The newest samples and a spread of the others, with a cost of 1 for a failure and 0 otherwise.
std::vector<Sample> outcomes_of(const SuggestContext& context, std::size_t most) {
  std::vector<Sample> outcomes(context.samples().rbegin(), context.samples().rend());
  if (std::ranges::none_of(outcomes, has_failed)) return {};
  for (Sample& each : outcomes) each.cost = has_failed(each) ? 1 : 0;
  outcomes = spread_of(context.encoding(), outcomes, most, 0);
  std::ranges::stable_sort(outcomes, {}, &Sample::cost);
  return outcomes;
}

}  // namespace

std::optional<Point> DiscreteStep::answer_with(SuggestContext& context, double exploration) {
  constexpr std::size_t num_starts = 3;
  constexpr int max_climbs = 4;
  const std::size_t axes = features_.size();
  const std::size_t ended = context.history().num_ended();
  const std::vector<Sample> ranking = successes_of(context, max_samples_for(axes));
  if (!AcquisitionOptimizer::can_model(ranking)) return std::nullopt;
  const int effort = costs_.prepare(ended, ranking.size(), axes);
  GaussianProcess costs(data_of(ranking, features_, cost_smoothness), costs_.shape, effort);

  std::optional<GaussianProcess> failures;
  if (const std::vector<Sample> outcomes = outcomes_of(context, max_samples_for(axes));
      AcquisitionOptimizer::can_model(outcomes)) {
    // The model of failures only scales the gain, so a rougher fit serves.
    failures.emplace(data_of(outcomes, features_, failure_smoothness), failures_.shape,
                     (failures_.prepare(ended, outcomes.size(), axes) + 1) / 2);
  }

  DiscreteAcquisition acquisition(context, features_, costs, failures ? &*failures : nullptr,
                                  exploration);
  for (const Sample& leader : std::span(ranking).first(num_starts)) {
    acquisition.consider(one_change_from(*leader.point, context));
  }
  acquisition.consider(far_points(ranking, context.draws()));
  for (int climbs = 0; climbs < max_climbs; ++climbs) {
    const std::optional<Point>& best = acquisition.best();
    if (!best || !acquisition.consider(one_change_from(*best, context))) break;
  }
  return acquisition.best();
}

}  // namespace tuned::tune::detail
