#include "tune/search/gp/steps.hpp"

#include <algorithm>
#include <numeric>

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_shortlisted = 600;
/// With more axes, the samples are too few to show a warp for each, and fitting takes too long.
constexpr std::size_t max_warped_axes = 20;

double squared_distance(const Encoding& encoding, const Point& one, const Point& other) {
  double sum = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis)
    sum += encoding.gap(axis, one[axis], other[axis]);
  return sum;
}

/// The best samples, and an ever sparser selection of the worse.
std::vector<Sample> shortlist(const std::vector<Sample>& ranking, std::size_t most) {
  if (ranking.size() <= most) return ranking;
  std::vector<Sample> listed;
  const auto surplus = static_cast<double>(ranking.size() - most);
  for (std::size_t at = 0; at < most; ++at) {
    const double share = static_cast<double>(at) / static_cast<double>(most);
    listed.push_back(ranking[at + static_cast<std::size_t>(surplus * share * share * share)]);
  }
  return listed;
}

/// The whole space, less the far tails of normal distributions, until the best sample nears them.
Box likely_box(SuggestContext& context) {
  constexpr double tail = 0.02;
  const Point& best = *context.ranking().front().point;
  Box box = AcquisitionOptimizer::unit_box(best.size());
  for (std::size_t axis = 0; axis < best.size(); ++axis) {
    if (!context.encoding()[axis].domain->bell()) continue;
    box.low[axis] = std::fmin(tail, best[axis] / 4);
    box.high[axis] = 1 - std::fmin(tail, (1 - best[axis]) / 4);
  }
  return box;
}

constexpr std::size_t max_near_samples = 2000;
constexpr double least_region_width = 1e-6;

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
  std::vector<Neighbour> all(std::min(ranking.size(), max_near_samples));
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
    const double reach = std::max(radius * lengths[axis], least_region_width);
    box.low.push_back(std::max(middle - reach, 0.0));
    box.high.push_back(std::min(middle + reach, 1.0));
  }
  return box;
}

}  // namespace

std::size_t max_samples_for(std::size_t axes) { return axes <= 12 ? 160 : axes <= 40 ? 128 : 88; }

int effort_for(std::size_t samples, std::size_t axes) {
  const auto count = static_cast<double>(samples);
  const double work = count * count * (count + 8 * static_cast<double>(axes));
  return static_cast<int>(std::clamp(1.5e7 / work, 4.0, 25.0));
}

std::vector<Sample> spread_of(const Encoding& encoding, const std::vector<Sample>& ranking,
                              std::size_t most, double blur) {
  std::vector<Sample> listed = shortlist(ranking, std::min(max_shortlisted, 4 * most));
  if (blur == 0 && listed.size() <= most) return listed;
  std::vector<double> room(listed.size(), INFINITY);
  std::vector<std::size_t> taken;
  for (std::size_t next = 0; taken.size() < most;) {
    while (next < listed.size() && room[next] <= blur * blur) ++next;
    if (next == listed.size()) break;
    const auto furthest = static_cast<std::size_t>(std::ranges::max_element(room) - room.begin());
    const Point& point =
        *listed[taken.emplace_back(taken.size() < most / 2 ? next : furthest)].point;
    for (std::size_t at = next; at < listed.size(); ++at) {
      room[at] = std::min(room[at], squared_distance(encoding, point, *listed[at].point));
    }
  }
  std::ranges::sort(taken);
  std::vector<Sample> samples;
  samples.reserve(taken.size());
  for (const std::size_t at : taken) samples.push_back(listed[at]);
  return samples;
}

int RunningFit::prepare(std::size_t ended, std::size_t samples, std::size_t axes) {
  const int effort = effort_for(samples, axes);
  // Refit from scratch at times: a shape that is only refined keeps its early mistakes.
  const bool is_stale = ended < max_samples_for(axes) && 2 * ended >= 3 * fitted_at;
  if (!shape.empty() && !is_stale) return effort;
  shape.clear();
  fitted_at = ended;
  return 2 * effort;
}

std::optional<Point> WideStep::answer_with(SuggestContext& context, double exploration) {
  const std::size_t axes = context.encoding().size();
  std::vector<Sample> samples =
      spread_of(context.encoding(), context.ranking(), max_samples_for(axes), options_.blur);
  if (!AcquisitionOptimizer::can_model(samples)) return std::nullopt;
  const int effort = fit_.prepare(context.history().num_ended(), samples.size(), axes);
  AcquisitionOptimizer optimizer(context, std::move(samples), AcquisitionOptimizer::unit_box(axes),
                                 fit_.shape, effort,
                                 options_.warps_axes && axes <= max_warped_axes);
  return optimizer.best_in({likely_box(context), true, exploration});
}

// A trust region, after Eriksson et al., "Scalable Global Optimization via Local Bayesian
// Optimization", 2019. Its size follows from the samples alone, so it needs no record of successes.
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
  if (!AcquisitionOptimizer::can_model(samples) || radius < least_region_width) return std::nullopt;

  const Point& centre = *samples.front().point;
  const int effort = effort_for(samples.size(), axes);
  if (context.trial_id() % 8 < 2) shape_.clear();
  AcquisitionOptimizer optimizer(context, std::move(samples), box_around(centre, lengths, span),
                                 shape_, effort);
  return optimizer.best_in({box_around(centre, lengths, radius)});
}

}  // namespace tuned::tune::detail
