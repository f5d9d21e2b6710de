#include "tune/search/pareto/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tuned::tune::detail {
namespace {

/// Linear between the knots, of which there are at least two. Beyond them it has the mean slope of
/// their outer third, since that of the last two is noisy.
double between_knots(const std::vector<double>& from, const std::vector<double>& to, double x) {
  const std::size_t third = std::max<std::size_t>(from.size() / 3, 1);
  auto high = static_cast<std::size_t>(std::ranges::upper_bound(from, x) - from.begin());
  std::size_t low = high - 1;
  if (high == 0) {
    low = 0;
    high = third;
  } else if (high == from.size()) {
    low = --high - third;
  }
  return std::lerp(to[low], to[high], (x - from[low]) / (from[high] - from[low]));
}

}  // namespace

CostModel::CostModel(const Encoding& encoding, std::span<const TrialCosts* const> trials,
                     std::size_t goal, GaussianProcess::Shape& shape, int effort)
    : encoding_(&encoding) {
  GaussianProcess::Data data;
  std::vector<Point> points;
  for (const TrialCosts* trial : trials) {
    if (std::isnan(trial->costs[goal])) continue;
    points.push_back(trial->point);
    data.costs.push_back(trial->costs[goal]);
  }
  std::vector<double> costs = data.costs;
  std::ranges::sort(costs);
  costs_ = {costs.front()};
  if (costs.size() < 3 || costs.front() == costs.back()) return;
  for (std::size_t axis = 0; axis < encoding.size(); ++axis) {
    data.is_categorical.push_back(encoding[axis].is_categorical);
  }
  data.inputs = inputs_of(points);
  process_ = std::make_unique<GaussianProcess>(data, shape, effort);

  // A warp keeps the order, so the costs and the fitted levels match rank by rank.
  std::vector<double> levels = process_->fitted();
  std::ranges::sort(levels);
  costs_.clear();
  for (auto first = costs.begin(); first != costs.end();) {
    const auto last = std::upper_bound(first, costs.end(), *first);
    const double level =
        levels[static_cast<std::size_t>(first - costs.begin() + (last - first) / 2)];
    if (levels_.empty() || level > levels_.back()) {
      costs_.push_back(*first);
      levels_.push_back(level);
    }
    first = last;
  }
  if (levels_.size() < 2) process_.reset();
}

void CostModel::assume(std::span<const Point> points) {
  if (process_) process_->assume(inputs_of(points));
}

std::vector<CostModel::Belief> CostModel::predict(std::span<const Point> points) const {
  if (is_flat()) return std::vector(points.size(), Belief{costs_.front(), 0});
  return process_->predict(inputs_of(points));
}

double CostModel::level_of(double cost) const {
  return is_flat() ? cost : between_knots(costs_, levels_, cost);
}

double CostModel::cost_of(double level) const {
  return is_flat() ? level : between_knots(levels_, costs_, level);
}

std::vector<GaussianProcess::Input> CostModel::inputs_of(std::span<const Point> points) const {
  std::vector<GaussianProcess::Input> inputs(points.begin(), points.end());
  for (GaussianProcess::Input& input : inputs) {
    for (std::size_t axis = 0; axis < input.size(); ++axis) {
      if (std::isnan(input[axis])) input[axis] = (*encoding_)[axis].is_categorical ? -1 : 0.5;
    }
  }
  return inputs;
}

}  // namespace tuned::tune::detail
