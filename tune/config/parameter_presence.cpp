#include "tune/config/parameter_presence.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/space/conditions.hpp"

namespace tuned::config {
namespace {

using tune::Condition;
using tune::Domain;
using tune::Value;
using tune::detail::admits;

constexpr std::uint64_t max_counted_values = 1000;

/// Adds the values that `domain` lists, or its bounds, each with the reals next to it.
void add_edges(std::vector<Value>& values, const Domain& domain) {
  const std::vector<Value> bounds{domain.low(), domain.high()};
  for (const Value& edge : domain.values().empty() ? bounds : domain.values()) {
    const double number = edge.as<double>().value_or(0);
    values.insert(values.end(),
                  {edge, std::nextafter(number, -INFINITY), std::nextafter(number, INFINITY)});
  }
}

}  // namespace

ParameterPresence::ParameterPresence(const tune::Space& space) {
  for (const auto& [name, domain] : space) domains_[name] = &domain;
}

bool ParameterPresence::may_be_absent(const std::string& name) const {
  const auto found = domains_.find(name);
  return found != domains_.end() && !found->second->conditions().empty() &&
         !found->second->fallback();
}

bool ParameterPresence::may_come_without(const std::string& name, const std::string& other) const {
  if (name == other || !may_be_absent(other)) return false;
  const Conditions known = conditions_of(name);
  // A condition on a parameter that does not apply fails, so `name` must depend on that one too.
  return std::ranges::any_of(conditions_of(other), [&](const auto& needed) {
    const auto fails = [&](const Value& value) { return !admits(*needed.second, value); };
    return !known.contains(needed.first) ||
           std::ranges::any_of(values_meeting(known, needed.first, *needed.second), fails);
  });
}

bool ParameterPresence::may_come_with(const std::string& name, const std::string& other) const {
  const Conditions known = conditions_of(name);
  return std::ranges::all_of(conditions_of(other), [&](const auto& needed) {
    const auto holds = [&](const Value& value) { return admits(*needed.second, value); };
    return std::ranges::any_of(values_meeting(known, needed.first, *needed.second), holds);
  });
}

ParameterPresence::Conditions ParameterPresence::conditions_of(const std::string& name) const {
  Conditions conditions;
  if (!may_be_absent(name)) return conditions;
  std::set<std::string> seen{name};
  for (std::vector<std::string> due{name}; !due.empty();) {
    const Domain& domain = *domains_.at(due.back());
    due.pop_back();
    for (const Condition& condition : domain.conditions()) {
      conditions.emplace(condition.name, &condition.values);
      if (seen.insert(condition.name).second) due.push_back(condition.name);
    }
  }
  return conditions;
}

std::vector<Value> ParameterPresence::values_meeting(const Conditions& conditions,
                                                     const std::string& name,
                                                     const Domain& further) const {
  const Domain& domain = *domains_.at(name);
  const auto [first, last] = conditions.equal_range(name);
  std::vector<Value> values = domain.values();
  if (values.empty() && domain.size().value_or(UINT64_MAX) <= max_counted_values) {
    for (std::uint64_t index = 0; index < domain.size(); ++index)
      values.push_back(domain.at(index));
  } else if (values.empty()) {
    add_edges(values, further);
    for (auto each = first; each != last; ++each) add_edges(values, *each->second);
  }
  for (auto each = first; each != last; ++each)
    std::erase_if(values, [&](const Value& value) { return !admits(*each->second, value); });
  return values;
}

}  // namespace tuned::config
