#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/pareto/outcomes.hpp"

namespace tuned::tune::detail {

/// A Gaussian process over one goal's costs, with the way between costs and its warped levels.
class CostModel {
 public:
  using Belief = GaussianProcess::Belief;

  /// Some of `trials` have a cost for that goal. `shape` is improved with about that `effort`.
  CostModel(const Encoding& encoding, std::span<const TrialCosts* const> trials, std::size_t goal,
            GaussianProcess::Shape& shape, int effort);

  /// Whether all costs were the same. It then predicts that cost, with no deviation.
  [[nodiscard]] bool is_flat() const { return !process_; }
  /// Takes its predictions at these points as certain.
  void assume(std::span<const Point> points);
  /// In levels.
  [[nodiscard]] std::vector<Belief> predict(std::span<const Point> points) const;

  [[nodiscard]] double level_of(double cost) const;
  [[nodiscard]] double cost_of(double level) const;
  /// The range of the costs that it has seen.
  [[nodiscard]] double spread() const { return costs_.back() - costs_.front(); }

 private:
  [[nodiscard]] std::vector<GaussianProcess::Input> inputs_of(std::span<const Point> points) const;

  const Encoding* encoding_;
  std::unique_ptr<GaussianProcess> process_;
  /// Both rise, and the process gives the level `levels_[i]` to the cost `costs_[i]`.
  std::vector<double> costs_;
  std::vector<double> levels_;
};

}  // namespace tuned::tune::detail
