#pragma once

#include <string_view>
#include <tuned/tune/space.hpp>
#include <unordered_map>

namespace tuned::tune::detail {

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
