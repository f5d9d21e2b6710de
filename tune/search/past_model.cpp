#include "tune/search/past_model.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/search/gp/steps.hpp"
#include "tune/space/same_value.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_past_leaders = 64;
/// A value outside its range counts as at most this many ranges away.
constexpr double max_overhang = 3;

double nearest_listed(const Axis& axis, double number) {
  const auto gap = [number](const Value& each) { return std::abs(*each.as<double>() - number); };
  return axis.coordinate_of(*std::ranges::min_element(axis.domain->values(), {}, gap));
}

/// Below 0 or above 1 for a number outside the range, and `idle` for a value that has no place.
double past_coordinate(const Axis& axis, const Params& params) {
  const Domain& domain = *axis.domain;
  const bool has_value = params.contains(*axis.name);
  if (!has_value && !domain.earlier_value()) return idle;
  const Value value = read_as(domain, has_value ? params.at(*axis.name) : *domain.earlier_value());
  if (domain.contains(value)) return axis.coordinate_of(value);
  const std::optional<double> number = number_in(value);
  if (axis.is_categorical || !number || !std::isfinite(*number)) return idle;
  if (!domain.values().empty()) return nearest_listed(axis, *number);
  const auto scaled = [&domain](const Value& each) {
    return domain.is_log() ? std::log(std::max(*each.as<double>(), 0.0)) : *each.as<double>();
  };
  const double low = scaled(domain.low());
  return std::clamp((scaled(*number) - low) / (scaled(domain.high()) - low), -max_overhang,
                    1 + max_overhang);
}

Point past_point(const Encoding& encoding, const Params& params) {
  Point point(encoding.size());
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    point[axis] = past_coordinate(encoding[axis], params);
  }
  return point;
}

std::pair<bool, double> order_of(const PastTrial& trial) {
  return {trial.is_partial || std::isinf(trial.cost), trial.cost};
}

}  // namespace

PastModel::PastModel(const Encoding& encoding, PastSearch past)
    : encoding_(encoding), is_known_(encoding.size()) {
  std::ranges::stable_sort(past, {}, order_of);
  const std::size_t count = std::min(past.size(), max_samples_for(encoding.size()));
  GaussianProcess::Data data{.is_categorical = categorical_axes(encoding)};
  for (std::size_t at = 0; at < count; ++at) {
    // The best trials, and an ever sparser selection of the worse.
    const double share = static_cast<double>(at) / static_cast<double>(count);
    const auto skipped = static_cast<double>(past.size() - count) * share * share * share;
    const PastTrial& trial = past[at + static_cast<std::size_t>(skipped)];
    Point point = past_point(encoding, trial.params);
    data.inputs.push_back(input_at(encoding, point));
    const auto rank = std::ranges::lower_bound(past, order_of(trial), {}, order_of) - past.begin();
    data.costs.push_back(static_cast<double>(rank));
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      if (std::isnan(point[axis])) continue;
      is_known_[axis] = true;
      if (!encoding[axis].is_categorical) point[axis] = std::clamp(point[axis], 0.0, 1.0);
    }
    if (at < std::min(max_past_leaders, (past.size() + 1) / 2)) leaders_.push_back(point);
  }
  if (data.costs.back() == 0) return;
  GaussianProcess::Shape shape;
  const int effort = encoding.size() > max_gp_axes ? 0 : 2 * effort_for(count, encoding.size());
  process_ = std::make_unique<GaussianProcess>(data, shape, effort);
  const auto [lowest, highest] = std::ranges::minmax(process_->fitted());
  lowest_ = lowest;
  if (highest > lowest) span_ = highest - lowest;
}

std::vector<double> PastModel::predict(std::span<const Point> points) const {
  std::vector<double> costs;
  if (!process_) {
    for (const Point& point : points) costs.push_back(mean_distance(encoding_, point, leaders_[0]));
    return costs;
  }
  std::vector<GaussianProcess::Input> inputs;
  for (Point point : points) {
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      if (!is_known_[axis]) point[axis] = idle;
    }
    inputs.push_back(input_at(encoding_, std::move(point)));
  }
  for (const GaussianProcess::Belief& belief : process_->predict(inputs)) {
    costs.push_back((belief.mean - lowest_) / span_);
  }
  return costs;
}

GaussianProcess::Input input_at(const Encoding& encoding, Point point) {
  for (std::size_t axis = 0; axis < point.size(); ++axis) {
    if (std::isnan(point[axis])) point[axis] = encoding[axis].is_categorical ? -1 : 0.5;
  }
  return point;
}

std::vector<bool> categorical_axes(const Encoding& encoding) {
  std::vector<bool> flags(encoding.size());
  for (std::size_t axis = 0; axis < flags.size(); ++axis)
    flags[axis] = encoding[axis].is_categorical;
  return flags;
}

double mean_distance(const Encoding& encoding, const Point& one, const Point& other) {
  double sum = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis) {
    sum += encoding.gap(axis, one[axis], other[axis]);
  }
  return std::sqrt(sum / static_cast<double>(one.size()));
}

}  // namespace tuned::tune::detail
