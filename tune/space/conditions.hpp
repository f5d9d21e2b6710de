// Which parameters apply at a point.
#pragma once

#include <string>
#include <string_view>
#include <tuned/tune/space.hpp>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tune/space/expression.hpp"

namespace tuned::tune::detail {

using Names = std::unordered_set<std::string_view>;

/// As `values.contains(value)`, but 1 and 1.0 are the same.
[[nodiscard]] bool admits(const Domain& values, const Value& value);
[[nodiscard]] bool has_conditions(const Space& space);
/// Whether an earlier condition of the same domain has its expression, and so has decided for it.
[[nodiscard]] bool is_repeated(const Condition& condition);
/// Of a parameter that applies, but has not been given a value. Null is one that the space lacks.
[[nodiscard]] Reading unchosen_reading(const Domain* domain);
/// The parameters that do not apply, as views of the space's names. A condition that a parameter
/// may yet meet, which applies but which `params` lacks, holds.
[[nodiscard]] Names idle_names(const Space& space, const Params& params);
/// `params` with those parameters left out, or at their fallbacks.
[[nodiscard]] Params settled(const Space& space, Params params);

[[nodiscard]] Domains domains_in(const Space& space);
/// Those of `names` that `domains` has, and all that their conditions depend on.
[[nodiscard]] Names with_ancestors(const Domains& domains, const std::vector<std::string>& names);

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
