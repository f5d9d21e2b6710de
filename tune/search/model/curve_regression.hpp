#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "tune/search/model/encoding.hpp"

namespace tuned::tune::detail {

/// A Bayesian regression of trials' final costs on how they stood at one iteration.
///
/// The final cost is linear in the curve's level, slope and bend, plus a Gaussian process over the
/// parameters, plus noise. A few curves cannot settle the sizes of these parts, so it averages over
/// a grid of models, weighted by their posterior. In some of those, the curve so far says nothing.
class CurveRegression {
 public:
  using Features = std::array<double, 3>;  ///< The level, the slope and the bend.

  struct Row {
    int trial_id = 0;
    Point point;
    Features features{};
    double final = 0;  ///< predict() does not read it.
  };

  struct Normal {
    double mean = 0;
    double deviation = 0;
  };

  /// Needs a row. `remaining` is the share of the iterations that are still to come. `encoding`
  /// must outlive it.
  CurveRegression(const Encoding& encoding, std::vector<Row> rows, double remaining);

  /// A trial that is among the rows is predicted from the others.
  [[nodiscard]] Normal predict(const Row& row) const;
  /// The probability that the curve so far says something of the final cost.
  [[nodiscard]] double relevance() const;
  [[nodiscard]] std::size_t size() const { return rows_.size(); }

 private:
  struct Model {
    Features means{};  ///< The prior of the features' coefficients.
    Features deviations{};
    double signal = 0;  ///< The variance of the Gaussian process.
    double noise = 0;
    double weight = 0;
    std::vector<double> factor{};     ///< The Cholesky factor of the covariance, row by row.
    std::vector<double> residuals{};  ///< From the prior mean, and solved by the factor.
  };

  /// The kernel between `row` and each of the first `count` rows, and then with itself.
  [[nodiscard]] std::vector<double> likenesses(const Row& row, std::size_t count) const;
  [[nodiscard]] double prior_mean(const Model& model, const Row& row) const;
  [[nodiscard]] double covariance(const Model& model, const Row& one, const Row& other,
                                  double likeness) const;
  /// The line that `row` would add to the Cholesky factor, given its likenesses().
  [[nodiscard]] std::vector<double> next_line(const Model& model, const Row& row,
                                              std::vector<double> line) const;
  /// Gives the log likelihood.
  double fit(Model& model, const std::vector<std::vector<double>>& kernel) const;
  [[nodiscard]] Normal predict_left_out(const Model& model, std::size_t index) const;

  const Encoding* encoding_;
  std::vector<Row> rows_;
  Row centre_;           ///< The rows' means.
  double variance_ = 0;  ///< Of their levels and final costs.
  std::vector<Model> models_;
};

}  // namespace tuned::tune::detail
