#include "tune/config/parameter_presence.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "tune/space/combinations.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::config {
namespace {

using tune::Condition;
using tune::Domain;
using tune::Value;
using tune::detail::admits;

constexpr std::uint64_t max_counted_values = 1000;
constexpr std::uint64_t max_tried_points = 10'000;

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

ParameterPresence::ParameterPresence(const tune::Space& space)
    : domains_(tune::detail::domains_in(space)) {}

bool ParameterPresence::may_be_absent(const std::string& name) const {
  const auto found = domains_.find(name);
  return found != domains_.end() && !found->second->conditions().empty() &&
         !found->second->fallback();
}

bool ParameterPresence::may_come_without(const std::string& name, const std::string& other) const {
  if (name == other || !may_be_absent(other)) return false;
  const Needs own = needs_of(name);
  const Needs others = needs_of(other);
  if (!own.expressions.empty() || !others.expressions.empty()) {
    if (const auto answer = tried_out(name, other, false)) return *answer;
    if (!std::ranges::includes(own.expressions, others.expressions)) return true;
  }
  const Conditions& known = own.conditions;
  // A condition on a parameter that does not apply fails, so `name` must depend on that one too.
  return std::ranges::any_of(others.conditions, [&](const auto& needed) {
    const auto fails = [&](const Value& value) { return !admits(*needed.second, value); };
    return !known.contains(needed.first) ||
           std::ranges::any_of(values_meeting(known, needed.first, *needed.second), fails);
  });
}

bool ParameterPresence::may_come_with(const std::string& name, const std::string& other) const {
  const Needs own = needs_of(name);
  const Needs others = needs_of(other);
  if (!own.expressions.empty() || !others.expressions.empty()) {
    if (const auto answer = tried_out(name, other, true)) return *answer;
  }
  const Conditions& known = own.conditions;
  return std::ranges::all_of(others.conditions, [&](const auto& needed) {
    const auto holds = [&](const Value& value) { return admits(*needed.second, value); };
    return std::ranges::any_of(values_meeting(known, needed.first, *needed.second), holds);
  });
}

ParameterPresence::Needs ParameterPresence::needs_of(const std::string& name) const {
  Needs needs;
  if (!may_be_absent(name)) return needs;
  std::set<std::string> seen{name};
  for (std::vector<std::string> due{name}; !due.empty();) {
    const Domain& domain = *domains_.at(due.back());
    due.pop_back();
    for (const Condition& condition : domain.conditions()) {
      if (condition.expression) {  // It may hold although a parameter in it does not apply.
        if (!tune::detail::is_repeated(condition))
          needs.expressions.insert(condition.expression->text());
        continue;
      }
      needs.conditions.emplace(condition.name, &condition.values);
      if (seen.insert(condition.name).second) due.push_back(condition.name);
    }
  }
  return needs;
}

std::optional<bool> ParameterPresence::tried_out(const std::string& name, const std::string& other,
                                                 bool has_other) const {
  tune::Space family;
  for (const std::string_view each : tune::detail::with_ancestors(domains_, {name, other}))
    family.add(std::string(each), *domains_.at(each));
  const tune::detail::Dependents dependents = tune::detail::dependents_in(family);
  std::uint64_t count = 1;
  for (const auto& [each, domain] : family) {
    if (!dependents.contains(each)) continue;
    count = tune::detail::saturated_product(count, domain.size().value_or(UINT64_MAX));
  }
  if (count > max_tried_points) return std::nullopt;
  tune::Params params;
  for (std::uint64_t index = 0; index < count; ++index) {
    for (std::uint64_t rest = index; const auto& [each, domain] : family) {
      if (!dependents.contains(each)) continue;
      params.set(each, domain.at(rest % *domain.size()));
      rest /= *domain.size();
    }
    const tune::detail::Names idle = tune::detail::idle_names(family, params);
    const auto has = [&](const std::string& one) {
      return !may_be_absent(one) || !idle.contains(one);
    };
    if (has(name) && has(other) == has_other) return true;
  }
  return false;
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
