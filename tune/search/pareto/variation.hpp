// New points from good ones.
#pragma once

#include <optional>
#include <span>

#include "tune/search/model/suggest_context.hpp"
#include "tune/search/pareto/outcomes.hpp"

namespace tuned::tune::detail {

/// `point` with all its numbers moved a little, or with a few of its values changed. Settled.
[[nodiscard]] Point mutated(SuggestContext& context, Point point);

/// A point with values from both parents, or near theirs. Settled.
[[nodiscard]] Point crossed(SuggestContext& context, const Point& one, const Point& other);

/// A step of NSGA-II: an allowed child of two of the best trials in Outcomes::ranking().
[[nodiscard]] std::optional<Point> offspring(SuggestContext& context,
                                             std::span<const TrialCosts* const> ranking);

}  // namespace tuned::tune::detail
