#pragma once

#include <memory>
#include <span>
#include <vector>

namespace tuned::tune::detail {

/// A Gaussian process over costs, after a warp that it chooses by likelihood.
///
/// Its kernel is a sum of two parts: a Matérn 5/2 kernel with a length for each axis, and a sum of
/// kernels that each see one axis. The second lets it carry what it has seen of one parameter to
/// places where the others differ, as far as the data bear that out.
class GaussianProcess {
 public:
  /// Coordinates of about one unit's range, or categories. None is NaN.
  using Input = std::vector<double>;

  /// What is fitted, all as logarithms: each axis's length, each one's AxisWarp if it has any, and
  /// then the noise, the odds of the second part, and how much shorter that one's squared lengths
  /// are. Empty before the first fit.
  using Shape = std::vector<double>;

  struct Data {
    std::vector<bool> is_categorical;
    std::vector<Input> inputs;
    std::vector<double> costs;  ///< Finite, and not all the same.
    double smoothness = 1;      ///< What the lengths that the prior expects are multiplied by.
    /// Whether to fit an AxisWarp to each ordered axis. Their coordinates then lie from 0 to 1.
    bool warps_axes = false;
  };

  /// In warped costs.
  struct Belief {
    double mean = 0;
    double deviation = 0;
  };

  /// Improves `shape` with about `effort` evaluations of the likelihood.
  GaussianProcess(const Data& data, Shape& shape, int effort);
  GaussianProcess(const GaussianProcess&) = delete;
  GaussianProcess& operator=(const GaussianProcess&) = delete;
  ~GaussianProcess();

  /// Adds the predicted mean at each input as an observation, which removes the uncertainty there.
  void assume(std::span<const Input> inputs);

  [[nodiscard]] std::vector<Belief> predict(std::span<const Input> inputs) const;
  /// With the gradients of both members, which are 0 on categorical axes.
  [[nodiscard]] Belief predict(const Input& input, std::span<Belief> gradient) const;
  /// The mean at each of the data's inputs.
  [[nodiscard]] const std::vector<double>& fitted() const;
  /// The deviation of one observation from its mean.
  [[nodiscard]] double noise() const;
  /// The highest of the data's costs, warped. The lowest is 0.
  [[nodiscard]] double highest() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::tune::detail
