#include "tune/search/model/curve_model.hpp"

#include <algorithm>
#include <utility>

#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_examples = 32;
/// Errors have heavier tails than a normal distribution, and the winners lie in them.
constexpr double tail_factor = 2.5;

template <class T>
T middle_of(std::vector<T> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

}  // namespace

void CurveModel::add(Example example, bool is_complete) {
  if (!std::isfinite(example.final) || (has_complete() && !is_complete)) return;
  if (is_complete && num_complete_++ == 0) {
    examples_.clear();
    best_ = INFINITY;
  }
  const int length = example.curve.length();
  if (!is_complete) {
    if (length <= longest_ / 2) return;
    std::erase_if(examples_,
                  [&](const Example& each) { return each.curve.length() <= length / 2; });
    best_ = INFINITY;
  }
  waiting_.push_back(std::move(example));
  best_ = std::min(best_, waiting_.back().final);
  // One more curve matters little among many, and fitting again takes time.
  if (waiting_.size() > std::min(num_complete_ / max_examples, max_examples)) refresh();
}

void CurveModel::refresh() {
  for (Example& example : waiting_) examples_.push_back(std::move(example));
  waiting_.clear();
  while (examples_.size() > max_examples) examples_.pop_front();
  fits_.clear();
  longest_ = 0;
  for (const Example& example : examples_) {
    longest_ = std::max(longest_, example.curve.length());
    best_ = std::min(best_, example.final);
  }
  origin_ = best_;
  std::vector<double> gaps;
  for (const Example& example : examples_) {
    for (const Curve::Step& step : example.curve.steps()) {
      if (step.cost != origin_) gaps.push_back(std::abs(step.cost - origin_));
    }
  }
  unit_ = gaps.empty() ? 1 : std::min(4 * middle_of(std::move(gaps)), 1e300);
}

// Linear over the curves' usual range and logarithmic beyond, or one diverged trial would decide
// the regression.
double CurveModel::warp(double cost) const {
  const double units = std::clamp((cost - origin_) / unit_, -1e12, 1e12);
  return std::abs(units) <= 1 ? units : std::copysign(1 + std::log(std::abs(units)), units);
}

CurveRegression::Row CurveModel::row_of(int trial_id, const Point& point,
                                        const Curve::Summary& summary) const {
  const double level = warp(summary.level);
  const double slope = level - warp(summary.earlier);
  // The bend is 0 for a curve that is straight over the logarithm of the iterations.
  constexpr double last_quarter = 0.4;
  return {trial_id, point, {level, slope, level - warp(summary.recent) - last_quarter * slope}};
}

std::optional<CurveModel::Fit> CurveModel::make_fit(int mark) const {
  std::vector<CurveRegression::Row> rows;
  std::vector<int> lengths;
  for (const Example& example : examples_) {
    const std::optional<Curve::Summary> summary = example.curve.on_the_way(mark);
    if (!summary) continue;
    rows.push_back(row_of(example.trial_id, example.point, *summary));
    rows.back().final = warp(example.final);
    lengths.push_back(example.curve.length());
  }
  if (rows.empty()) return std::nullopt;
  const int length = middle_of(std::move(lengths));
  return Fit{{*encoding_, std::move(rows), 1 - static_cast<double>(mark) / length}, length};
}

const std::optional<CurveModel::Fit>& CurveModel::fit_at(int mark) const {
  const auto [known, is_new] = fits_.try_emplace(mark);
  if (is_new) known->second = make_fit(mark);
  return known->second;
}

// With a few noisy curves, some marks look relevant by chance. What a curve truly says is not lost
// as it goes on, so the following marks must agree.
double CurveModel::relevance(int mark) const {
  double least = fit_at(mark) ? 1 : 0;
  for (int at = mark; (at - 3) / 2 <= mark && at < longest_; at = Curve::mark_after(at)) {
    if (const auto& fit = fit_at(at)) least = std::min(least, fit->regression.relevance());
  }
  return least;
}

std::optional<CurveModel::Forecast> CurveModel::forecast(int trial_id, const Point& point,
                                                         const Curve::Summary& summary) const {
  const std::optional<Fit>& fit = fit_at(summary.mark);
  if (!fit) return std::nullopt;
  const auto [mean, deviation] = fit->regression.predict(row_of(trial_id, point, summary));
  const double widened = tail_factor * deviation;
  const double z = (warp(best_) - mean) / widened;
  const double stretch = std::exp(std::clamp(std::abs(mean) - 1, 0.0, 30.0));  // Undoes warp().
  return Forecast{.cost = origin_ + unit_ * std::clamp(mean, -1.0, 1.0) * stretch,
                  .gain = widened * std::max(normal_density(z) + z * normal_share_below(z), 0.0),
                  .length = fit->length,
                  .num_examples = fit->regression.size()};
}

}  // namespace tuned::tune::detail
