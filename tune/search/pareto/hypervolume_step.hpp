#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/model/suggest_context.hpp"
#include "tune/search/pareto/outcomes.hpp"

namespace tuned::tune::detail {

/// Fits a Gaussian process to each objective and constraint, and finds the point with the highest
/// expected gain in hypervolume times its chance of being feasible. With one objective, that gain
/// is the expected improvement.
class HypervolumeStep {
 public:
  /// The part of the front to work on.
  enum class Scope {
    whole,
    /// Where no objective is worse than in a typical untuned trial. The far ends of a front may
    /// span most of its volume, though few would choose from them.
    core,
  };

  /// `outcomes` must outlive it.
  explicit HypervolumeStep(const Outcomes& outcomes)
      : outcomes_(outcomes), shapes_(outcomes.num_goals()) {}

  [[nodiscard]] std::optional<Point> answer(SuggestContext& context,
                                            std::span<const TrialCosts* const> ranking,
                                            Scope scope);

 private:
  const Outcomes& outcomes_;
  std::vector<GaussianProcess::Shape> shapes_;  ///< By goal.
  std::size_t fitted_at_ = 0;  ///< How many trials there were when it last fitted afresh.
};

}  // namespace tuned::tune::detail
