// Student's t, for comparing settings that were measured in the same runs.
#pragma once

#include <cstddef>
#include <span>
#include <tuned/tune/results.hpp>
#include <vector>

namespace tuned::tune::detail {

/// The mean of finite `values` with its 95% interval, which is endless for a single value.
/// Where the values go round several `instances`, each instance's mean is one sample, since more
/// runs on one instance say nothing of others.
[[nodiscard]] Interval interval_of(std::span<const double> values, std::size_t instances = 0);

/// Each of `values` minus the one at its place in `others`, as far as both go.
[[nodiscard]] std::vector<double> differences(std::span<const double> values,
                                              std::span<const double> others);

}  // namespace tuned::tune::detail
