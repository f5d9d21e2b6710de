#pragma once

#include <algorithm>
#include <string>
#include <tuned/tune/setup.hpp>

#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {

/// The metrics of one setting's runs, taken together.
struct RunTotals {
  Metrics sums;
  Metrics counts;

  void add(const Metrics& run) {
    for (const auto& [name, value] : run) {
      sums[name] += value;
      ++counts[name];
      if (name == peak) sums[highest_peak] = std::max(sums[highest_peak], value);
    }
  }

  /// Each metric's mean over the runs that have it, and how many do not. The peak of memory is the
  /// highest, unless it is `objective`, by whose mean trials race.
  [[nodiscard]] Metrics means(const std::string& objective = {}) const {
    double runs = 0;  // Some metric is in every run.
    for (const auto& entry : counts) runs = std::max(runs, entry.second);
    Metrics all;
    for (const auto& [name, count] : counts) {
      all[name] = name == "failed_runs" ? sums.at(name) : sums.at(name) / count;
      if (count < runs) all[runs_without(name)] = runs - count;
    }
    if (objective != peak && sums.contains(highest_peak)) all[peak] = sums.at(highest_peak);
    return all;
  }

 private:
  static constexpr const char* peak = "peak_memory_bytes";
  static constexpr const char* highest_peak = "highest/peak_memory_bytes";
};

}  // namespace tuned::tune::detail
