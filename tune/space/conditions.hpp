// Which parameters apply at a point.
#pragma once

#include <string_view>
#include <tuned/tune/space.hpp>
#include <unordered_map>
#include <unordered_set>

namespace tuned::tune::detail {

using Names = std::unordered_set<std::string_view>;

/// As `values.contains(value)`, but 1 and 1.0 are the same.
[[nodiscard]] bool admits(const Domain& values, const Value& value);
[[nodiscard]] bool has_conditions(const Space& space);
/// The parameters that do not apply, as views of the space's names. A condition on a parameter that
/// applies, but that `params` lacks, holds.
[[nodiscard]] Names idle_names(const Space& space, const Params& params);
/// `params` with those parameters left out, or at their fallbacks.
[[nodiscard]] Params settled(const Space& space, Params params);

/// From the name in each condition to that of the parameter which has it. Views into a space.
using Dependents = std::unordered_multimap<std::string_view, std::string_view>;

[[nodiscard]] inline Dependents dependents_in(const Space& space) {
  Dependents dependents;
  for (const auto& [name, domain] : space) {
    for (const Condition& condition : domain.conditions()) dependents.emplace(condition.name, name);
  }
  return dependents;
}

}  // namespace tuned::tune::detail
