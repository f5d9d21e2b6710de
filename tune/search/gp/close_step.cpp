// A trust region, after Eriksson et al., "Scalable Global Optimization via Local Bayesian
// Optimization", 2019. Its size follows from the samples alone, so it needs no record of successes.
#include <algorithm>
#include <numeric>

#include "tune/search/gp/steps.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_looked_at = 2000;
constexpr double least_width = 1e-6;

/// The region's relative length on each axis; bounded, since the wide model is coarse here.
std::vector<double> proportions(const GaussianProcess::Shape& shape, std::size_t axes) {
  std::vector<double> lengths(axes, 1);
  if (shape.empty()) return lengths;
  const auto logs = std::span(shape).first(axes);
  const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(axes);
  for (std::size_t axis = 0; axis < axes; ++axis) {
    lengths[axis] = std::exp(std::clamp(logs[axis] - mean, -1.2, 1.2));
  }
  return lengths;
}

struct Neighbour {
  double distance = 0;
  std::size_t rank = 0;

  friend auto operator<=>(const Neighbour&, const Neighbour&) = default;
};

std::vector<Neighbour> nearest(const Encoding& encoding, const std::vector<Sample>& ranking,
                               const std::vector<double>& lengths, std::size_t count) {
  const Point& centre = *ranking.front().point;
  std::vector<Neighbour> all(std::min(ranking.size(), max_looked_at));
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    double sum = 0;
    for (std::size_t axis = 0; axis < centre.size(); ++axis) {
      sum += encoding.gap(axis, centre[axis], (*ranking[rank].point)[axis]) /
             (lengths[axis] * lengths[axis]);
    }
    all[rank] = {std::sqrt(sum), rank};
  }
  std::vector<Neighbour> found(std::min(count, all.size()));
  std::ranges::partial_sort_copy(all, found);
  return found;
}

/// The samples to model. Now and then only those outside one of the best sample's categories, since
/// another category may be better once its own best values are found.
std::vector<Sample> contenders(SuggestContext& context) {
  constexpr std::size_t turns_per_rival = 4;
  std::vector<Sample> ranking = context.ranking();
  if (ranking.empty() || context.draws().below(turns_per_rival) != 0) return ranking;
  const Point& best = *ranking.front().point;
  std::vector<std::size_t> axes;
  for (std::size_t axis = 0; axis < best.size(); ++axis) {
    const bool is_free = !context.is_given(axis) && !std::isnan(best[axis]);
    if (context.encoding()[axis].is_categorical && is_free) axes.push_back(axis);
  }
  if (axes.empty()) return ranking;
  const std::size_t axis = axes[context.draws().below(axes.size())];
  std::erase_if(ranking, [&](const Sample& each) { return (*each.point)[axis] == best[axis]; });
  return ranking;
}

Box box_around(const Point& centre, const std::vector<double>& lengths, double radius) {
  Box box;
  for (std::size_t axis = 0; axis < centre.size(); ++axis) {
    const double middle = std::isnan(centre[axis]) ? 0.5 : std::min(centre[axis], 1.0);
    const double reach = std::max(radius * lengths[axis], least_width);
    box.low.push_back(std::max(middle - reach, 0.0));
    box.high.push_back(std::min(middle + reach, 1.0));
  }
  return box;
}

}  // namespace

std::optional<Point> CloseStep::answer(SuggestContext& context) {
  const std::vector<Sample> ranking = contenders(context);
  if (!AcquisitionOptimizer::can_model(ranking)) return std::nullopt;
  const std::size_t axes = context.encoding().size();
  const std::vector<double> lengths = proportions(wide_.shape(), axes);
  std::vector<Neighbour> near = nearest(context.encoding(), ranking, lengths,
                                        std::min(12 + 6 * axes, max_samples_for(axes) * 2 / 3));
  const double root = std::sqrt(static_cast<double>(axes));
  const double radius = near[std::min({axes + 1, near.size() / 2})].distance / root;
  const double span = near.back().distance / root;

  std::ranges::sort(near, {}, &Neighbour::rank);
  std::vector<Sample> samples;
  samples.reserve(near.size());
  for (const Neighbour& each : near) samples.push_back(ranking[each.rank]);
  if (!AcquisitionOptimizer::can_model(samples) || radius < least_width) return std::nullopt;

  const Point& centre = *samples.front().point;
  const int effort = effort_for(samples.size(), axes);
  if (context.trial_id() % 8 < 2) shape_.clear();
  AcquisitionOptimizer optimizer(context, std::move(samples), box_around(centre, lengths, span),
                                 shape_, effort);
  return optimizer.best_in({box_around(centre, lengths, radius)});
}

}  // namespace tuned::tune::detail
