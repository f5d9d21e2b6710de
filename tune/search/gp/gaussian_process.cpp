// Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006, chapters 2 and 5. The
// constant mean and the overall variance have closed forms, and are not searched for.
#include "tune/search/gp/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "tune/search/gp/axis_warp.hpp"
#include "tune/search/gp/kernel.hpp"
#include "tune/search/model/descent.hpp"

namespace tuned::tune::detail {
namespace {

using Eigen::ArrayXd;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Of a category that differs, as a squared distance.
constexpr double category_gap = 0.5;

/// A normal prior between bounds, for one entry of a Shape.
struct Prior {
  double mean, deviation, low, high;
};

std::vector<Prior> priors_for(const GaussianProcess::Data& data) {
  const std::size_t axes = data.is_categorical.size();
  // Lengths grow with the root of the dimension (Hvarfner et al., 2024).
  const double length = std::log(0.25 * data.smoothness * std::sqrt(static_cast<double>(axes) + 1));
  std::vector<Prior> priors(axes, {length, 1.2, -4.5, 5});
  if (data.warps_axes) priors.resize(2 * axes, {0, 1, -3, 3});
  priors.push_back({-9, 4, -23, 1});
  priors.push_back({-1, 2.5, -9, 9});
  priors.push_back({1, 1.5, -4, 6});
  return priors;
}

/// Costs often have a long tail of bad values, or a plateau with a few wells. A column for each
/// warp, and the logarithm of its Jacobian.
struct Warps {
  explicit Warps(const std::vector<double>& costs) {
    constexpr std::array bends{0.0, 0.3, 1.0, 3.0, 10.0, -0.3, -1.0, -3.0, -10.0};
    std::vector<double> sorted = costs;
    std::ranges::sort(sorted);
    const double lowest = sorted.front();
    const double middle =
        std::max(sorted[sorted.size() / 2], *std::ranges::upper_bound(sorted, lowest));
    const Eigen::ArrayXd halves =
        Eigen::Map<const Eigen::ArrayXd>(costs.data(), std::ssize(costs)) / 2;
    const Eigen::ArrayXd above =
        ((halves - lowest / 2) / std::max(middle / 2 - lowest / 2, 1e-300)).min(1e12);
    const double top = above.maxCoeff();
    values.resize(above.size(), bends.size());
    log_slopes.resize(bends.size());
    for (Eigen::Index warp = 0; const double bend : bends) {
      const double rate = bend > 0 ? bend : -bend / top;
      const Eigen::ArrayXd away = bend > 0 ? above : Eigen::ArrayXd(top - above);
      const Eigen::ArrayXd logs =
          (rate * away).unaryExpr([](double each) { return std::log1p(each); });
      values.col(warp) = bend == 0 ? above : Eigen::ArrayXd(logs / (bend > 0 ? rate : -rate));
      values.col(warp).array() -= values.col(warp).minCoeff();
      log_slopes[warp++] = -logs.sum();
    }
  }

  Eigen::MatrixXd values;
  Eigen::VectorXd log_slopes;
};

}  // namespace

struct GaussianProcess::State {
  explicit State(const Data& data)
      : is_categorical(data.is_categorical),
        axes(std::ssize(is_categorical)),
        warps_axes(data.warps_axes),
        axis_warps(is_categorical.size()),
        warps(data.costs) {
    add(data.inputs);
  }

  void add(std::span<const Input> more) {
    unwarped.insert(unwarped.end(), more.begin(), more.end());
    place_inputs();
  }

  /// Sets `inputs` and `pair_gaps` by the axes' warps.
  void place_inputs() {
    const Index count = std::ssize(unwarped);
    inputs.resize(count, axes);
    for (Index row = 0; const Input& input : unwarped) {
      for (std::size_t axis = 0; axis < input.size(); ++axis) {
        inputs(row, static_cast<Index>(axis)) = axis_warps[axis].of(input[axis]);
      }
      ++row;
    }
    pair_gaps.resize(count * (count - 1) / 2, axes);
    for (Index first = 0, at = 0; first + 1 < count; at += count - ++first) {
      for (Index axis = 0; axis < axes; ++axis) {
        fill_gaps(axis, inputs(first, axis), first + 1, &pair_gaps(at, axis));
      }
    }
  }

  /// To the inputs from `first` on.
  void fill_gaps(Index axis, double coordinate, Index first, double* into) const {
    const Index count = inputs.rows() - first;
    Eigen::Map<ArrayXd> gaps(into, count);
    gaps = (inputs.col(axis).tail(count).array() - coordinate).square();
    if (is_categorical[static_cast<std::size_t>(axis)]) gaps = gaps.min(category_gap);
  }

  [[nodiscard]] MatrixXd gaps_to(const Input& input) const {
    MatrixXd gaps(inputs.rows(), axes);
    for (std::size_t at = 0; at < input.size(); ++at) {
      const auto axis = static_cast<Index>(at);
      fill_gaps(axis, axis_warps[at].of(input[at]), 0, &gaps(0, axis));
    }
    return gaps;
  }

  /// Sets `unmix` to the inverse of the Cholesky factor, and gives that one's log determinant.
  double factor(const ArrayXd& pairs, double noise) {
    const Index count = inputs.rows();
    MatrixXd covariance(count, count);
    for (Index first = 0, at = 0; first + 1 < count; at += count - ++first) {
      covariance.col(first).tail(count - first - 1) = pairs.segment(at, count - first - 1);
    }
    Eigen::LLT<MatrixXd> cholesky;
    do {
      covariance.diagonal().setConstant(1 + noise);
      cholesky.compute(covariance);
      noise *= 100;
    } while (cholesky.info() != Eigen::Success && noise < 1e6);
    unmix.setIdentity(count, count);
    constexpr Index width = 24;  // In strips, to spare the work on the zeros above them.
    for (Index first = 0; first < count; first += width) {
      const Index rest = count - first;
      cholesky.matrixLLT()
          .bottomRightCorner(rest, rest)
          .triangularView<Eigen::Lower>()
          .solveInPlace(unmix.block(first, first, rest, std::min(width, rest)));
    }
    return cholesky.matrixLLT().diagonal().array().log().sum();
  }

  /// Sets the mean, the variance and the weights for the likeliest warp, and gives its misfit.
  double choose_warp() {
    const auto count = static_cast<double>(inputs.rows());
    const VectorXd ones = unmix.rowwise().sum();
    const MatrixXd unmixed = unmix * warps.values;
    double least = INFINITY;
    for (Index each = 0; each < unmixed.cols(); ++each) {
      const double level = ones.dot(unmixed.col(each)) / ones.squaredNorm();
      const VectorXd rest = unmixed.col(each) - level * ones;
      const double spread = std::max(rest.squaredNorm() / count, 1e-300);
      const double misfit = count / 2 * std::log(spread) - warps.log_slopes[each];
      if (misfit >= least) continue;
      least = misfit;
      warp = each;
      mean = level;
      variance = spread;
      weights = unmix.transpose() * rest;
    }
    return least;
  }

  void warp_axes(std::span<const double> log_factors) {
    for (std::size_t axis = 0; axis < axis_warps.size(); ++axis) {
      if (!is_categorical[axis]) axis_warps[axis] = AxisWarp(log_factors[axis]);
    }
    place_inputs();
  }

  /// The derivative of the sum of values times factors, by the logarithm of one axis's warp.
  [[nodiscard]] double slope_by_warp(const Kernel& tried, const Kernel::Values& values,
                                     const ArrayXd& factors, Index axis) const {
    if (is_categorical[static_cast<std::size_t>(axis)]) return 0;
    const ArrayXd by_gap = factors * tried.slope(pair_gaps, values, axis);
    const ArrayXd places = inputs.col(axis);
    const ArrayXd moves = places * (1 - places);
    const Index count = inputs.rows();
    double sum = 0;
    for (Index first = 0, at = 0; first + 1 < count; at += count - ++first) {
      const Index rest = count - first - 1;
      sum += (by_gap.segment(at, rest) * (places.tail(rest) - places[first]) *
              (moves.tail(rest) - moves[first]))
                 .sum();
    }
    return 2 * sum;
  }

  /// Minus the log likelihood.
  double misfit(std::span<const double> shape, std::span<double> gradient) {
    if (warps_axes) warp_axes(shape.subspan(axis_warps.size()));
    const Kernel& tried = kernel.emplace(shape, axes);
    const Kernel::Values values = tried.of(pair_gaps);
    const double volume = factor(values.sum, tried.noise());
    const double value = volume + choose_warp();
    if (gradient.empty()) return value;

    const Index count = inputs.rows();
    ArrayXd factors(pair_gaps.rows());
    double trace = 0;
    for (Index first = 0, at = 0; first < count; at += count - ++first) {
      // A column of the inverse covariance, from its diagonal down.
      const Index rest = count - first;
      VectorXd column =
          unmix.bottomRightCorner(rest, rest).triangularView<Eigen::Lower>().transpose() *
          unmix.col(first).tail(rest);
      column -= weights[first] / variance * weights.tail(rest);
      trace += column[0];
      factors.segment(at, rest - 1) = column.tail(rest - 1);
    }
    tried.differentiate(pair_gaps, values, factors, gradient);
    for (Index axis = 0; warps_axes && axis < axes; ++axis) {
      gradient[static_cast<std::size_t>(axes + axis)] = slope_by_warp(tried, values, factors, axis);
    }
    gradient[gradient.size() - 3] = trace * tried.noise() / 2;
    return value;
  }

  [[nodiscard]] double deviation(double explained) const {
    return std::sqrt(variance * std::max(1 - explained, 1e-14));
  }

  std::vector<bool> is_categorical;
  Index axes;
  bool warps_axes;
  std::vector<AxisWarp> axis_warps;
  Warps warps;
  std::vector<Input> unwarped;
  MatrixXd inputs;
  MatrixXd pair_gaps;  ///< Below the diagonal, column by column.

  std::optional<Kernel> kernel;
  MatrixXd unmix;
  Index warp = 0;
  double mean = 0;
  double variance = 1;
  VectorXd weights;
  std::vector<double> fitted;
};

GaussianProcess::GaussianProcess(const Data& data, Shape& shape, int effort)
    : state_(std::make_unique<State>(data)) {
  State& state = *state_;
  const std::vector<Prior> priors = priors_for(data);
  Box box;
  for (const Prior& prior : priors) {
    if (shape.size() < priors.size()) shape.push_back(prior.mean);
    box.low.push_back(prior.low);
    box.high.push_back(prior.high);
  }
  // Scale by the number of inputs, so that the first step of the descent is modest.
  const double scale = 4 / static_cast<double>(data.inputs.size() + 10);
  const auto misfit = [&](std::span<const double> tried, std::span<double> gradient) {
    double value = state.misfit(tried, gradient);
    for (std::size_t at = 0; at < priors.size(); ++at) {
      const double z = (tried[at] - priors[at].mean) / priors[at].deviation;
      value += z * z / 2;
      gradient[at] = scale * (gradient[at] + z / priors[at].deviation);
    }
    return scale * value;
  };
  if (effort > 0) shape = descend(misfit, shape, box, effort, scale * 0.02);
  state.misfit(shape, {});
  const VectorXd fitted =
      state.warps.values.col(state.warp) - state.kernel->noise() * state.weights;
  state.fitted.assign(fitted.begin(), fitted.end());
}

GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::assume(std::span<const Input> inputs) {
  if (inputs.empty()) return;
  State& state = *state_;
  state.add(inputs);
  state.factor(state.kernel->of(state.pair_gaps).sum, state.kernel->noise());
  state.weights.conservativeResize(state.inputs.rows());
  state.weights.tail(std::ssize(inputs)).setZero();
}

std::vector<GaussianProcess::Belief> GaussianProcess::predict(std::span<const Input> inputs) const {
  const State& state = *state_;
  MatrixXd likeness(state.inputs.rows(), std::ssize(inputs));
  for (Index at = 0; const Input& input : inputs) {
    likeness.col(at++) = state.kernel->of(state.gaps_to(input)).sum;
  }
  const MatrixXd unmixed = state.unmix * likeness;
  std::vector<Belief> beliefs;
  beliefs.reserve(inputs.size());
  for (Index at = 0; at < likeness.cols(); ++at) {
    beliefs.push_back({state.mean + likeness.col(at).dot(state.weights),
                       state.deviation(unmixed.col(at).squaredNorm())});
  }
  return beliefs;
}

GaussianProcess::Belief GaussianProcess::predict(const Input& input,
                                                 std::span<Belief> gradient) const {
  const State& state = *state_;
  const MatrixXd gaps = state.gaps_to(input);
  const Kernel::Values values = state.kernel->of(gaps);
  const VectorXd likeness = values.sum;
  const VectorXd unmixed = state.unmix * likeness;
  const VectorXd solved = state.unmix.transpose() * unmixed;
  const Belief belief{state.mean + likeness.dot(state.weights),
                      state.deviation(unmixed.squaredNorm())};
  for (std::size_t at = 0; at < input.size(); ++at) {
    gradient[at] = {};
    if (state.is_categorical[at]) continue;
    const auto axis = static_cast<Index>(at);
    const AxisWarp& warp = state.axis_warps[at];
    const VectorXd slope = 2 * warp.slope(input[at]) *
                           (warp.of(input[at]) - state.inputs.col(axis).array()) *
                           state.kernel->slope(gaps, values, axis);
    gradient[at] = {slope.dot(state.weights),
                    -state.variance * slope.dot(solved) / belief.deviation};
  }
  return belief;
}

const std::vector<double>& GaussianProcess::fitted() const { return state_->fitted; }

double GaussianProcess::noise() const {
  return std::sqrt(state_->variance * state_->kernel->noise());
}

double GaussianProcess::highest() const {
  return state_->warps.values.col(state_->warp).maxCoeff();
}

}  // namespace tuned::tune::detail
