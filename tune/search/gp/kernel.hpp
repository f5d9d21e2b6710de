#pragma once

#include <Eigen/Core>
#include <cmath>
#include <span>

namespace tuned::tune::detail {

/// The kernel of a GaussianProcess, with unit variance, over rows of squared gaps with a column for
/// each axis.
class Kernel {
 public:
  Kernel(std::span<const double> shape, Eigen::Index axes)
      : weights_((-2 * Eigen::Map<const Eigen::ArrayXd>(shape.data(), axes)).exp()),
        noise_(std::exp(shape[shape.size() - 3])),
        share_(1 / (1 + std::exp(-shape[shape.size() - 2]))),
        sharpness_(std::exp(shape.back()) / 4) {}

  [[nodiscard]] double noise() const { return noise_; }

  struct Values {
    Eigen::ArrayXd joint;
    Eigen::ArrayXd joint_slope;  ///< By the weighted sum of the gaps.
    Eigen::ArrayXd apart;
    Eigen::ArrayXd sum;
  };

  [[nodiscard]] Values of(const Eigen::MatrixXd& gaps) const {
    const Eigen::VectorXd squared = gaps * weights_;
    const Eigen::ArrayXd reach = (5 * squared.array()).sqrt();
    const Eigen::ArrayXd decay = (-reach).exp();
    Values values{(1 + reach + reach.square() * (1.0 / 3)) * decay,
                  -5.0 / 6 * (1 + reach) * decay,
                  Eigen::ArrayXd::Zero(gaps.rows()),
                  {}};
    // A rational quadratic kernel, which takes no exponential.
    for (Eigen::Index axis = 0; axis < gaps.cols(); ++axis) {
      values.apart += (1 + sharpness_ * weights_[axis] * gaps.col(axis).array()).square().inverse();
    }
    values.apart *= 1 / static_cast<double>(gaps.cols());
    values.sum = (1 - share_) * values.joint + share_ * values.apart;
    return values;
  }

  /// The derivative of the values by one axis's gaps.
  [[nodiscard]] Eigen::ArrayXd slope(const Eigen::MatrixXd& gaps, const Values& values,
                                     Eigen::Index axis) const {
    return (1 - share_) * weights_[axis] * values.joint_slope + apart_slope(gaps, axis);
  }

  /// The gradient of the sum of values times factors, by each entry of the shape but the noise.
  void differentiate(const Eigen::MatrixXd& gaps, const Values& values,
                     const Eigen::ArrayXd& factors, std::span<double> gradient) const {
    const Eigen::VectorXd joint = factors * values.joint_slope;
    gradient.back() = 0;
    for (Eigen::Index axis = 0; axis < gaps.cols(); ++axis) {
      const double apart = (factors * apart_slope(gaps, axis) * gaps.col(axis).array()).sum();
      gradient[static_cast<std::size_t>(axis)] =
          -2 * (apart + (1 - share_) * weights_[axis] * gaps.col(axis).dot(joint));
      gradient.back() += apart;
    }
    gradient[gradient.size() - 2] =
        share_ * (1 - share_) * (factors * (values.apart - values.joint)).sum();
  }

 private:
  [[nodiscard]] Eigen::ArrayXd apart_slope(const Eigen::MatrixXd& gaps, Eigen::Index axis) const {
    const double rate = sharpness_ * weights_[axis];
    return -2 * share_ * rate / static_cast<double>(gaps.cols()) /
           (1 + rate * gaps.col(axis).array()).cube();
  }

  Eigen::VectorXd weights_;
  double noise_;
  double share_;
  double sharpness_;
};

}  // namespace tuned::tune::detail
