#pragma once

#include <cmath>
#include <cstddef>
#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "tune/search/model/curve.hpp"
#include "tune/search/model/curve_regression.hpp"

namespace tuned::tune::detail {

/// Forecasts a trial's final cost from the start of its curve, by how completed trials went on from
/// there. Its time and memory do not grow with the number of trials.
class CurveModel {
 public:
  struct Example {
    int trial_id = 0;
    Point point;
    Curve curve;
    double final = 0;
  };

  struct Forecast {
    double cost = 0;
    /// The expected improvement on best(), in a unit that holds until the next add().
    double gain = 0;
    int length = 0;  ///< The iteration at which the trial is likely to end.
    std::size_t num_examples = 0;
  };

  /// `encoding` must outlive it.
  explicit CurveModel(const Encoding& encoding) : encoding_(&encoding) {}

  /// Until there is a complete curve, the longest of the others stand in.
  void add(Example example, bool is_complete);

  /// Nothing where no example went on from that mark. A trial's own example is left out.
  [[nodiscard]] std::optional<Forecast> forecast(int trial_id, const Point& point,
                                                 const Curve::Summary& summary) const;
  /// The probability that curves up to `mark` say something of their final costs.
  [[nodiscard]] double relevance(int mark) const;
  /// The lowest final cost so far.
  [[nodiscard]] double best() const { return best_; }
  /// Of the longest example.
  [[nodiscard]] int longest() const { return longest_; }
  [[nodiscard]] bool has_complete() const { return num_complete_ > 0; }

 private:
  struct Fit {
    CurveRegression regression;
    int length = 0;
  };

  void refresh();
  [[nodiscard]] double warp(double cost) const;
  [[nodiscard]] CurveRegression::Row row_of(int trial_id, const Point& point,
                                            const Curve::Summary& summary) const;
  [[nodiscard]] std::optional<Fit> make_fit(int mark) const;
  [[nodiscard]] const std::optional<Fit>& fit_at(int mark) const;

  const Encoding* encoding_;
  std::deque<Example> examples_;
  std::vector<Example> waiting_;  ///< For the next refresh().
  std::size_t num_complete_ = 0;
  double best_ = INFINITY;
  int longest_ = 0;
  double origin_ = 0;  ///< Of the warp.
  double unit_ = 1;
  mutable std::map<int, std::optional<Fit>> fits_;  ///< By mark, each made when first needed.
};

}  // namespace tuned::tune::detail
