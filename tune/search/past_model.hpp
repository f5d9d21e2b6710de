#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/model/encoding.hpp"
#include "tune/search/past_search.hpp"

namespace tuned::tune::detail {

/// What a past search says of the points of this space: a Gaussian process over its ranks.
class PastModel {
 public:
  /// `encoding` must outlive it. `past` is not empty.
  PastModel(const Encoding& encoding, PastSearch past);

  /// The best points, the best first, each moved to the nearest that the axes have. A coordinate is
  /// `idle` where the past search has no value for it.
  [[nodiscard]] const std::vector<Point>& leaders() const { return leaders_; }
  /// Lower is better. The past search's own points lie between about 0 and 1.
  [[nodiscard]] std::vector<double> predict(std::span<const Point> points) const;

 private:
  const Encoding& encoding_;
  std::vector<Point> leaders_;
  std::vector<bool> is_known_;                ///< By axis: whether any trial has a value for it.
  std::unique_ptr<GaussianProcess> process_;  ///< Null where all trials tie.
  double lowest_ = 0;
  double span_ = 1;
};

[[nodiscard]] GaussianProcess::Input input_at(const Encoding& encoding, Point point);
[[nodiscard]] std::vector<bool> categorical_axes(const Encoding& encoding);
/// The root of the mean of the axes' gaps.
[[nodiscard]] double mean_distance(const Encoding& encoding, const Point& one, const Point& other);

}  // namespace tuned::tune::detail
