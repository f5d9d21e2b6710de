// The order of points that have a cost for each of several objectives. No cost is NaN.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tuned::tune::detail {

using Costs = std::vector<double>;

/// Whether `one` is nowhere higher than `other`, and somewhere lower.
[[nodiscard]] bool dominates(const Costs& one, const Costs& other);

/// The indexes of the points that none dominates, then of those that only these dominate, and so
/// on. Each front is in the order of its costs.
[[nodiscard]] std::vector<std::vector<std::size_t>> sort_into_fronts(std::span<const Costs> points);

/// Indexes by front. Within a front its ends come first, and then the points with most room.
[[nodiscard]] std::vector<std::size_t> crowded_order(std::span<const Costs> points);

}  // namespace tuned::tune::detail
