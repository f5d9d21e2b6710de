#include "tune/search/gp/acquisition_optimizer.hpp"

#include <algorithm>
#include <cmath>

#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t num_scattered = 192;
constexpr std::size_t num_polished = 3;
constexpr std::size_t num_leaders = 5;
constexpr std::size_t max_neighbours = 48;
constexpr int calls_per_climb = 30;
constexpr std::size_t max_assumed_running = 40;
constexpr std::size_t max_assumed_failures = 16;

}  // namespace

// Ament et al., "Unexpected Improvements to Expected Improvement for Bayesian Optimization", 2023:
// as a logarithm, expected improvement keeps a slope where it would otherwise round to zero.
LogEi log_expected_improvement(double gain, double deviation) {
  const double z = gain / deviation;
  double log_h = 0;
  double slope = 0;
  if (z > -20) {
    const double h = normal_density(z) + z * normal_share_below(z);
    log_h = std::log(h);
    slope = normal_share_below(z) / h;
  } else {  // The asymptotic series, in which no digits cancel.
    const double t = 1 / (z * z);
    const double series = 1 - t * (3 - t * (15 - 105 * t));
    log_h = -z * z / 2 + std::log(normal_density(0) * t * series);
    slope = -z * (1 - t * (1 - t * (3 - 15 * t))) / series;
  }
  return {log_h + std::log(deviation), slope / deviation, (1 - slope * z) / deviation};
}

AcquisitionOptimizer::AcquisitionOptimizer(SuggestContext& context, std::vector<Sample> samples,
                                           Box frame, GaussianProcess::Shape& shape, int effort,
                                           bool warps_axes)
    : context_(context),
      encoding_(context.encoding()),
      samples_(std::move(samples)),
      frame_(std::move(frame)),
      process_(data(warps_axes), shape, effort),
      incumbent_(std::ranges::min(process_.fitted())) {
  allow_for_trials_without_a_cost();
}

GaussianProcess::Input AcquisitionOptimizer::input_of(const Point& point) const {
  GaussianProcess::Input input = point;
  for (std::size_t axis = 0; axis < input.size(); ++axis) {
    double& coordinate = input[axis];
    if (encoding_[axis].is_categorical) {
      if (std::isnan(coordinate)) coordinate = -1;
    } else {
      const double low = frame_.low[axis];
      coordinate = std::isnan(coordinate) ? 0.5 : (coordinate - low) / (frame_.high[axis] - low);
    }
  }
  return input;
}

GaussianProcess::Data AcquisitionOptimizer::data(bool warps_axes) const {
  GaussianProcess::Data data{.warps_axes = warps_axes};
  for (std::size_t axis = 0; axis < encoding_.size(); ++axis) {
    data.is_categorical.push_back(encoding_[axis].is_categorical);
  }
  for (const Sample& sample : samples_) {
    data.inputs.push_back(input_of(*sample.point));
    data.costs.push_back(sample.cost);
  }
  return data;
}

// The kriging believer of Ginsbourger et al. (2010).
void AcquisitionOptimizer::allow_for_trials_without_a_cost() {
  std::vector<GaussianProcess::Input> inputs;
  const std::vector<const Point*> silent = context_.history().silent();
  const auto newest = std::span(silent).last(std::min(silent.size(), max_assumed_running));
  inputs.reserve(newest.size() + max_assumed_failures);
  for (const Point* point : newest) inputs.push_back(input_of(*point));
  for (const GaussianProcess::Belief& belief : process_.predict(inputs)) {
    incumbent_ = std::min(incumbent_, belief.mean);
  }
  const std::size_t most = inputs.size() + max_assumed_failures;
  const std::vector<Sample>& all = context_.samples();
  for (auto sample = all.rbegin(); sample != all.rend() && inputs.size() < most; ++sample) {
    if (std::isinf(sample->cost)) inputs.push_back(input_of(*sample->point));
  }
  process_.assume(inputs);
}

std::optional<Point> AcquisitionOptimizer::best_in(Region region) {
  region_ = std::move(region);
  std::vector<Point> points;
  points.reserve(num_scattered);
  while (points.size() < num_scattered) points.push_back(scattered(points.size()));
  consider(std::move(points));
  for (const Candidate& start : best_allowed(num_polished)) polish(start);
  std::vector<Candidate> best = best_allowed(1);
  return best.empty() ? std::nullopt : std::optional(std::move(best.front().point));
}

// In turn: anywhere, near a leader, and twice a leader with a few of its values drawn anew.
Point AcquisitionOptimizer::scattered(std::size_t turn) {
  Draws& draws = context_.draws();
  const std::size_t leaders = region_.is_whole && draws.unit() < 0.5 ? num_leaders : 1;
  Point point = *samples_[draws.below(std::min(leaders, samples_.size()))].point;
  const std::size_t surely = draws.below(point.size());
  const double chance = turn % 4 == 0 ? 1 : 0.7 / static_cast<double>(point.size());
  const double reach = 0.3 * std::pow(0.03, draws.unit());
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    const double low = region_.box.low[axis];
    const double high = region_.box.high[axis];
    const bool is_drawn = turn % 4 != 1 && (axis == surely || draws.unit() < chance);
    if (encoding_[axis].is_categorical) {
      if (is_drawn && region_.is_whole) point[axis] = idle;
    } else if (is_drawn) {
      point[axis] = std::lerp(low, high, draws.unit());
    } else if (turn % 4 == 1) {
      point[axis] += reach * (high - low) * draws.normal();
    }
    if (!encoding_[axis].is_categorical) point[axis] = std::clamp(point[axis], low, high);
  }
  return point;
}

AcquisitionOptimizer::Candidate AcquisitionOptimizer::consider(std::vector<Point> points) {
  std::vector<GaussianProcess::Input> inputs;
  inputs.reserve(points.size());
  for (Point& point : points) {
    context_.settle(point);
    inputs.push_back(input_of(point));
  }
  const std::size_t first = candidates_.size();
  for (auto point = points.begin(); const auto& [mean, deviation] : process_.predict(inputs)) {
    const double score =
        log_expected_improvement(incumbent_ - mean, region_.exploration * deviation).value;
    candidates_.push_back({std::move(*point++), std::isnan(score) ? -INFINITY : score});
  }
  return *std::ranges::max_element(std::span(candidates_).subspan(first), {}, &Candidate::score);
}

Point AcquisitionOptimizer::climbed(const Point& start, bool moves_steps) const {
  // The descent works in tenths of the region, where its first step is a modest one.
  constexpr double tenths = 10;
  std::vector<std::size_t> free;
  std::vector<double> x;
  for (std::size_t axis = 0; axis < start.size(); ++axis) {
    const double width = region_.box.high[axis] - region_.box.low[axis];
    if (encoding_[axis].is_categorical || std::isnan(start[axis]) || context_.is_given(axis) ||
        width <= 0 || (encoding_[axis].count > 0 && !moves_steps)) {
      continue;
    }
    free.push_back(axis);
    x.push_back(tenths * (start[axis] - region_.box.low[axis]) / width);
  }
  Point point = start;
  const auto place = [&](std::span<const double> at) {
    for (std::size_t each = 0; const std::size_t axis : free) {
      point[axis] = std::lerp(region_.box.low[axis], region_.box.high[axis], at[each++] / tenths);
    }
  };
  std::vector<GaussianProcess::Belief> slopes(start.size());
  const auto loss = [&](std::span<const double> at, std::span<double> gradient) {
    place(at);
    const GaussianProcess::Belief belief = process_.predict(input_of(point), slopes);
    const LogEi gain =
        log_expected_improvement(incumbent_ - belief.mean, region_.exploration * belief.deviation);
    for (std::size_t each = 0; const std::size_t axis : free) {
      const double scale = (region_.box.high[axis] - region_.box.low[axis]) /
                           (frame_.high[axis] - frame_.low[axis]) / tenths;
      gradient[each++] = scale * (gain.by_gain * slopes[axis].mean -
                                  gain.by_deviation * region_.exploration * slopes[axis].deviation);
    }
    return -gain.value;
  };
  const Box box{std::vector<double>(x.size(), 0), std::vector<double>(x.size(), tenths)};
  place(descend(loss, x, box, calls_per_climb, 1e-3));
  return point;
}

std::vector<Point> AcquisitionOptimizer::neighbours(const Point& point) {
  std::vector<std::pair<std::size_t, double>> moves;
  for (std::size_t index = 0; index < point.size(); ++index) {
    const Axis& axis = encoding_[index];
    if (axis.count == 0 || std::isnan(point[index]) || context_.is_given(index)) continue;
    if (!axis.is_categorical) {
      for (const int way : {-1, 1}) moves.emplace_back(index, axis.neighbour(point[index], way));
    } else if (region_.is_whole) {
      const auto count = static_cast<std::size_t>(axis.count);
      for (std::size_t each = 0; each < count; ++each) moves.emplace_back(index, each);
    }
  }
  std::vector<Point> points{point};
  while (!moves.empty() && points.size() < max_neighbours) {
    std::swap(moves[context_.draws().below(moves.size())], moves.back());
    const auto [index, coordinate] = moves.back();
    moves.pop_back();
    if (coordinate != point[index]) points.emplace_back(point)[index] = coordinate;
  }
  return points;
}

void AcquisitionOptimizer::polish(const Candidate& start) {
  Candidate top = consider({climbed(start.point, true)});
  if (std::vector<Point> near = neighbours(top.point); near.size() > 1) {
    top = consider({climbed(consider(std::move(near)).point, false)});
  }
  if (context_.allows(top.point)) return;
  // The optimum is not allowed, so look for the best allowed point on the way to it.
  std::vector<Point> between;
  for (const double share : {0.15, 0.3, 0.45, 0.6, 0.75, 0.9}) {
    Point& point = between.emplace_back(start.point);
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      if (!encoding_[axis].is_categorical) point[axis] += share * (top.point[axis] - point[axis]);
    }
  }
  consider(std::move(between));
}

std::vector<AcquisitionOptimizer::Candidate> AcquisitionOptimizer::best_allowed(std::size_t count) {
  std::ranges::stable_sort(candidates_, std::greater{}, &Candidate::score);
  std::vector<Candidate> best;
  for (auto each = candidates_.begin(); each != candidates_.end() && best.size() < count; ++each) {
    if (context_.allows(each->point)) best.push_back(*each);
  }
  return best;
}

}  // namespace tuned::tune::detail
