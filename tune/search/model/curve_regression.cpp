// Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006: section 2.7 for the
// linear part, and 5.4.2 for leaving one out.
#include "tune/search/model/curve_regression.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

namespace tuned::tune::detail {
namespace {

/// The grid of what the features leave unexplained. Deviations are in units of the rows' own.
constexpr std::array residual_deviations{2.0, 1.0, 0.5, 0.25, 0.1, 0.03};
constexpr std::array residual_noise_shares{0.9, 0.15, 0.01};
constexpr double least_model_weight = 0.003;
/// With more parameters than this, a few curves say nothing of their effects.
constexpr std::size_t max_regressed_axes = 64;

/// A prior for one kind of curves.
struct CurveKind {
  double probability = 0;
  CurveRegression::Features means{};
  CurveRegression::Features deviations{};
  double usual_residual = 1;
};

/// The less remains, the surer it is that a curve ends where it is.
std::array<CurveKind, 4> curve_kinds(double remaining) {
  const double root = std::sqrt(remaining);
  const double kept = 1 - remaining / 4;  // Of a lead.
  return {{
      // Smooth curves, which go on as they went.
      {0.6, {kept, 0.8 * root, 3 * root}, {0.25 * root, 0.6 * root, 3 * root}, 0.7 * root},
      // Noisy ones, whose slope says little.
      {0.15, {kept, 0, 0}, {0.25 * root, 0.6 * root, 0.6 * root}, 0.7 * root},
      // Any others, such as those whose order is reversed.
      {0.1, {kept, 0, 0}, {1.2 * root, 2.4 * root, 6 * root}, 0.7 * root},
      // Those that say nothing so far.
      {0.15, {}, {}, 1},
  }};
}

double squared(double value) { return value * value; }

double dot_product(std::span<const double> one, std::span<const double> other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0.0);
}

/// Solves by as many rows of a lower triangle as there are `values`.
void solve_lower(std::span<const double> triangle, std::span<double> values) {
  for (std::size_t row = 0, at = 0; row < values.size(); at += ++row) {
    values[row] -= dot_product(triangle.subspan(at, row), values);
    values[row] /= triangle[at + row];
  }
}

/// A Matérn 3/2 kernel plus a linear one, which carries a trend beyond the completed trials.
double likeness_of(const Encoding& encoding, const Point& one, const Point& other) {
  constexpr double length = 0.4;
  constexpr double linear_weight = 0.7;
  const std::size_t axes = std::min(one.size(), other.size());
  if (axes == 0 || axes > max_regressed_axes) return 0;
  double gaps = 0;
  double products = 0;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    // On a categorical axis, the middle is a category of its own.
    const double first = std::isnan(one[axis]) ? 0.5 : one[axis];
    const double second = std::isnan(other[axis]) ? 0.5 : other[axis];
    gaps += encoding.gap(axis, first, second);
    products += encoding[axis].is_categorical ? static_cast<double>(first == second)
                                              : 12 * (first - 0.5) * (second - 0.5);
  }
  const auto count = static_cast<double>(axes);
  const double distance = std::sqrt(3 * gaps / count) / length;
  return (1 + distance) * std::exp(-distance) + linear_weight * products / count;
}

}  // namespace

CurveRegression::CurveRegression(const Encoding& encoding, std::vector<Row> rows, double remaining)
    : encoding_(&encoding), rows_(std::move(rows)) {
  const auto count = static_cast<double>(rows_.size());
  std::vector<std::vector<double>> kernel;
  for (const Row& row : rows_) {
    for (std::size_t at = 0; at < row.features.size(); ++at) {
      centre_.features.at(at) += row.features.at(at) / count;
    }
    centre_.final += row.final / count;
    kernel.push_back(likenesses(row, kernel.size()));
  }
  // The common change counts too, since a few curves may be alike by chance.
  const double level = centre_.features[0];
  variance_ = 1e-12 + squared((centre_.final - level) / 4);
  for (const Row& row : rows_) {
    variance_ +=
        (squared(row.features[0] - level) + squared(row.final - centre_.final)) / 2 / count;
  }

  for (const CurveKind& kind : curve_kinds(remaining)) {
    for (const double deviation : residual_deviations) {
      for (const double share : residual_noise_shares) {
        const double residual = variance_ * squared(deviation);
        Model& model = models_.emplace_back(
            Model{kind.means, kind.deviations, residual * (1 - share), residual * share});
        const double log_prior = std::log(kind.probability) - 2 * share -
                                 squared(std::log(deviation / kind.usual_residual)) / 2;
        model.weight = log_prior + fit(model, kernel);
      }
    }
  }
  const double most = std::ranges::max_element(models_, {}, &Model::weight)->weight;
  for (Model& model : models_) model.weight = std::exp(model.weight - most);
  std::erase_if(models_, [](const Model& model) { return model.weight < least_model_weight; });
  double total = 0;
  for (const Model& model : models_) total += model.weight;
  for (Model& model : models_) model.weight /= total;
}

std::vector<double> CurveRegression::likenesses(const Row& row, std::size_t count) const {
  std::vector<double> all(count + 1);
  for (std::size_t at = 0; at <= count; ++at) {
    all[at] = likeness_of(*encoding_, row.point, at < count ? rows_[at].point : row.point);
  }
  return all;
}

double CurveRegression::prior_mean(const Model& model, const Row& row) const {
  return centre_.final + dot_product(model.means, row.features) -
         dot_product(model.means, centre_.features);
}

double CurveRegression::covariance(const Model& model, const Row& one, const Row& other,
                                   double likeness) const {
  double sum = 9 * variance_ + model.signal * likeness;  // The first leaves the intercept free.
  for (std::size_t at = 0; const double centre : centre_.features) {
    sum += squared(model.deviations.at(at)) * (one.features.at(at) - centre) *
           (other.features.at(at) - centre);
    ++at;
  }
  return sum;
}

std::vector<double> CurveRegression::next_line(const Model& model, const Row& row,
                                               std::vector<double> line) const {
  const std::span<double> others = std::span(line).first(line.size() - 1);
  for (std::size_t at = 0; at < others.size(); ++at) {
    others[at] = covariance(model, row, rows_[at], others[at]);
  }
  solve_lower(model.factor, others);
  const double unexplained = covariance(model, row, row, line.back()) - dot_product(others, others);
  line.back() = std::sqrt(std::max(unexplained, 0.0) + model.noise);
  return line;
}

double CurveRegression::fit(Model& model, const std::vector<std::vector<double>>& kernel) const {
  double log_volume = 0;
  for (std::size_t at = 0; at < rows_.size(); ++at) {
    const std::vector<double> line = next_line(model, rows_[at], kernel[at]);
    model.factor.insert(model.factor.end(), line.begin(), line.end());
    log_volume += std::log(line.back());
    model.residuals.push_back(rows_[at].final - prior_mean(model, rows_[at]));
  }
  solve_lower(model.factor, model.residuals);
  return -log_volume - dot_product(model.residuals, model.residuals) / 2;
}

CurveRegression::Normal CurveRegression::predict_left_out(const Model& model,
                                                          std::size_t index) const {
  std::vector<double> column(rows_.size());
  column[index] = 1;
  solve_lower(model.factor, column);
  const double precision = dot_product(column, column);
  return {rows_[index].final - dot_product(column, model.residuals) / precision,
          1 / std::sqrt(precision)};
}

CurveRegression::Normal CurveRegression::predict(const Row& row) const {
  const auto index = static_cast<std::size_t>(
      std::ranges::find(rows_, row.trial_id, &Row::trial_id) - rows_.begin());
  const std::vector<double> kernel = likenesses(row, rows_.size());
  const auto predict_by = [&](const Model& model) {
    if (index < rows_.size()) return predict_left_out(model, index);
    const std::vector<double> line = next_line(model, row, kernel);
    return Normal{prior_mean(model, row) + dot_product(model.residuals, line), line.back()};
  };
  double mean = 0;
  double mean_square = 0;
  for (const Model& model : models_) {
    const Normal one = predict_by(model);
    mean += model.weight * one.mean;
    mean_square += model.weight * (squared(one.mean) + squared(one.deviation));
  }
  return {mean, std::sqrt(std::max(mean_square - squared(mean), 1e-18))};
}

double CurveRegression::relevance() const {
  double sum = 0;
  for (const Model& model : models_) sum += model.deviations[0] > 0 ? model.weight : 0;
  return sum;
}

}  // namespace tuned::tune::detail
