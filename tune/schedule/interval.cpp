#include "tune/schedule/interval.hpp"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace tuned::tune::detail {
namespace {

std::vector<double> means_by_instance(std::span<const double> values, std::size_t instances) {
  std::vector<double> means(std::min(instances, values.size()));
  for (std::size_t at = 0; at < values.size(); ++at) {
    const std::size_t count = at / instances + 1;
    double& mean = means[at % instances];
    mean += (values[at] - mean) / static_cast<double>(count);
  }
  return means;
}

}  // namespace

Interval interval_of(std::span<const double> values, std::size_t instances) {
  if (instances > 1) return interval_of(means_by_instance(values, instances));
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  if (values.size() < 2) return {mean, -HUGE_VAL, HUGE_VAL};
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  namespace math = boost::math;
  using InDoubles = math::policies::policy<math::policies::promote_double<false>>;
  const double factor =
      quantile(math::students_t_distribution<double, InDoubles>(count - 1), 0.975);
  const double margin = factor * std::sqrt(squares / (count - 1) / count);
  return {mean, mean - margin, mean + margin};
}

std::vector<double> differences(std::span<const double> values, std::span<const double> others) {
  std::vector<double> result(std::min(values.size(), others.size()));
  for (std::size_t at = 0; at < result.size(); ++at) result[at] = values[at] - others[at];
  return result;
}

}  // namespace tuned::tune::detail
