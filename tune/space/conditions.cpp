#include "tune/space/conditions.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace tuned::tune::detail {

bool admits(const Domain& values, const Value& value) {
  const auto is_same_number = [&value](const Value& other) {
    return other.kind() != value.kind() && value.as<double>() &&
           other.as<double>() == value.as<double>();
  };
  const double number = value.as<double>().value_or(0.5);
  if (values.kind() == Domain::Kind::integer && number == std::floor(number) &&
      std::abs(number) < 0x1p53) {
    return values.contains(static_cast<std::int64_t>(number));
  }
  return values.contains(value) || std::ranges::any_of(values.values(), is_same_number);
}

bool has_conditions(const Space& space) {
  return std::ranges::any_of(
      space, [](const Space::Entry& entry) { return !entry.second.conditions().empty(); });
}

bool is_repeated(const Condition& condition) {
  return condition.expression && !condition.expression->names().empty() &&
         condition.name != condition.expression->names().front();
}

Reading unchosen_reading(const Domain* domain) {
  return domain != nullptr && domain->size() == 1U ? Reading{domain->at(0)} : Reading{{}, true};
}

Names idle_names(const Space& space, const Params& params) {
  Names idle;
  Domains domains;  // Seldom needed.
  const auto domain_of = [&](std::string_view name) {
    if (domains.empty()) domains = domains_in(space);
    return domains.contains(name) ? domains.at(name) : nullptr;
  };
  const auto read = [&](const std::string& name) -> Reading {
    if (idle.contains(name)) return {};
    return params.contains(name) ? Reading{params.at(name)} : unchosen_reading(domain_of(name));
  };
  // A condition that fails still does once more parameters are idle, so any order finds the same.
  const auto fails = [&](const Condition& condition) {
    if (condition.expression) {
      return !is_repeated(condition) &&
             condition.expression->verdict(std::cref(read)) == Expression::Verdict::fails;
    }
    return idle.contains(condition.name) || (params.contains(condition.name) &&
                                             !admits(condition.values, params.at(condition.name)));
  };
  std::vector<std::string_view> untold;  // Newly idle; the sweep may have passed their dependents.
  const auto sweep = [&] {
    untold.clear();
    for (const auto& [name, domain] : space) {
      if (std::ranges::any_of(domain.conditions(), fails) && idle.insert(name).second) {
        untold.push_back(name);
      }
    }
    return !untold.empty();
  };
  // The usual space is done in one sweep. A chain in reverse order would take one for each link.
  if (!sweep()) return idle;
  if (!sweep()) return idle;
  const Dependents dependents = dependents_in(space);
  for (std::size_t at = 0; at < untold.size(); ++at) {
    for (auto [each, end] = dependents.equal_range(untold[at]); each != end; ++each) {
      const std::string_view name = each->second;
      if (idle.contains(name) || std::ranges::none_of(domain_of(name)->conditions(), fails))
        continue;
      idle.insert(name);
      untold.push_back(name);
    }
  }
  return idle;
}

Params settled(const Space& space, Params params) {
  const Names idle = idle_names(space, params);
  if (idle.empty()) return params;
  Params kept;
  for (const auto& [name, value] : params) {
    if (!idle.contains(name)) kept.set(name, value);
  }
  for (const auto& [name, domain] : space) {
    if (domain.fallback() && idle.contains(name)) kept.set(name, *domain.fallback());
  }
  return kept;
}

Domains domains_in(const Space& space) {
  Domains domains;
  for (const auto& [name, domain] : space) domains.emplace(name, &domain);
  return domains;
}

Names with_ancestors(const Domains& domains, const std::vector<std::string>& names) {
  Names all;
  for (std::vector<std::string_view> due(names.begin(), names.end()); !due.empty();) {
    const auto found = domains.find(due.back());
    due.pop_back();
    if (found == domains.end() || !all.insert(found->first).second) continue;
    for (const Condition& condition : found->second->conditions()) due.emplace_back(condition.name);
  }
  return all;
}

}  // namespace tuned::tune::detail
