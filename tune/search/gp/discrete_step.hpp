#pragma once

#include <optional>

#include "tune/search/gp/features.hpp"
#include "tune/search/gp/steps.hpp"

namespace tuned::tune::detail {

/// Searches a discrete space by expected improvement times the chance of success, each from a
/// Gaussian process (Gelbart et al., 2014). It weighs the risk of failure where other methods avoid
/// it: in such a space the best points often lie among failing ones, and no margin can be kept.
class DiscreteStep {
 public:
  /// `encoding` is_discrete().
  explicit DiscreteStep(const Encoding& encoding) : features_(encoding) {}

  /// A usable point, with the model's deviations taken `exploration` times as large.
  [[nodiscard]] std::optional<Point> answer_with(SuggestContext& context, double exploration);

 private:
  Features features_;
  RunningFit costs_;
  RunningFit failures_;
};

}  // namespace tuned::tune::detail
