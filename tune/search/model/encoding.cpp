#include "tune/search/model/encoding.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <set>
#include <unordered_map>

#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {
namespace {

/// Such as 16, 32, 64. Numbers that count up from 0 or 1 more often name modes.
bool is_a_scale(const std::vector<Value>& values) {
  std::vector<double> numbers;
  for (const Value& value : values) {
    if (!value.as<double>()) return false;
    numbers.push_back(*value.as<double>());
  }
  if (numbers.size() < 3) return false;
  const auto skips = [](double one, double next) { return next != one + 1; };
  const bool counts_up = (numbers.front() == 0 || numbers.front() == 1) &&
                         std::ranges::adjacent_find(numbers, skips) == numbers.end();
  return !counts_up &&
         (std::ranges::adjacent_find(numbers, std::greater_equal{}) == numbers.end() ||
          std::ranges::adjacent_find(numbers, std::less_equal{}) == numbers.end());
}

/// In the order of sweeps over the space, each of which takes the entries whose parents are taken.
std::vector<const Space::Entry*> parents_first(const Space& space, const Dependents& dependents) {
  struct Waiting {
    const Space::Entry* entry = nullptr;
    std::size_t parents = 0;
  };
  std::unordered_map<std::string_view, Waiting> waiting;
  std::set<const Space::Entry*> ready;
  for (const Space::Entry& entry : space) {
    waiting[entry.first] = {&entry, entry.second.conditions().size()};
    if (entry.second.conditions().empty()) ready.insert(&entry);
  }
  std::vector<const Space::Entry*> order;
  while (!ready.empty()) {
    const auto next = order.empty() ? ready.begin() : ready.upper_bound(order.back());
    order.push_back(ready.extract(next != ready.end() ? next : ready.begin()).value());
    for (auto [each, end] = dependents.equal_range(order.back()->first); each != end; ++each) {
      Waiting& dependent = waiting.at(each->second);
      if (--dependent.parents == 0) ready.insert(dependent.entry);
    }
  }
  return order;
}

}  // namespace

double Axis::from_unit(double unit) const {
  return snapped(is_categorical ? std::floor(unit * count) : unit);
}

double Axis::coordinate_of(const Value& value) const {
  const double unit = domain->to_unit(value);
  return is_categorical ? std::floor(unit * count) : unit;
}

Value Axis::value_at(double coordinate) const {
  return domain->from_unit(is_categorical ? (coordinate + 0.5) / count : coordinate);
}

double Axis::snapped(double coordinate) const {
  // By way of its value, which a choice may have twice.
  if (is_categorical) coordinate = std::round(coordinate);
  return count == 0 ? std::clamp(coordinate, 0.0, 1.0) : coordinate_of(value_at(coordinate));
}

double Axis::neighbour(double coordinate, int direction) const {
  if (is_categorical) return snapped(coordinate + direction);
  // Values may be unevenly spaced, so try ever larger steps.
  for (double reach = 0.05 / count; reach < 2; reach *= 1.5) {  // NOLINT(cert-flp30-c): no count.
    const double next = snapped(coordinate + direction * reach);
    if (next != coordinate) return next;
  }
  return coordinate;
}

Encoding::Encoding(const Space& space) {
  const Dependents dependents = dependents_in(space);
  std::unordered_map<std::string_view, std::size_t> placed;
  for (const Space::Entry* entry : parents_first(space, dependents)) {
    const auto& [name, domain] = *entry;
    if (domain.size() == 1U && domain.conditions().empty() && !dependents.contains(name)) {
      constants_.set(name, domain.at(0));
      continue;
    }
    placed[name] = axes_.size();
    Axis& axis = axes_.emplace_back(Axis{&name, &domain});
    axis.is_categorical = !domain.values().empty() && !is_a_scale(domain.values());
    axis.count = static_cast<double>(domain.size().value_or(0));
    for (const Condition& condition : domain.conditions()) {
      axis.needs.push_back({placed.at(condition.name), &condition});
    }
  }
  by_name_.resize(size());
  std::iota(by_name_.begin(), by_name_.end(), 0);
  std::ranges::sort(by_name_, {},
                    [this](std::size_t index) -> auto& { return *axes_[index].name; });
}

Point Encoding::coordinates(const Params& params) const {
  Point point(size(), idle);
  for (std::size_t index = 0; index < size(); ++index) {
    const Axis& axis = axes_[index];
    if (!params.contains(*axis.name)) continue;
    const Value& value = params.at(*axis.name);
    if (axis.domain->contains(value)) point[index] = axis.coordinate_of(value);
  }
  return point;
}

Point Encoding::encode(const Params& params) const {
  Point point = coordinates(params);
  for (std::size_t index = 0; index < size(); ++index) {
    if (!applies(point, index)) point[index] = idle;
  }
  return point;
}

Params Encoding::decode(const Point& point) const {
  Params params = constants_;
  for (const std::size_t index : by_name_) {
    const Axis& axis = axes_[index];
    if (!std::isnan(point[index])) {
      params.set(*axis.name, axis.value_at(point[index]));
    } else if (axis.domain->fallback()) {
      params.set(*axis.name, *axis.domain->fallback());
    }
  }
  return params;
}

bool Encoding::applies(const Point& point, std::size_t index) const {
  const std::vector<Axis::Need>& needs = axes_[index].needs;
  const auto read = [&](const std::string& name) -> Reading {
    const auto is_it = [&name](const Axis::Need& need) { return need.condition->name == name; };
    const std::size_t axis = std::ranges::find_if(needs, is_it)->axis;
    return std::isnan(point[axis]) ? Reading{} : Reading{axes_[axis].value_at(point[axis])};
  };
  return std::ranges::all_of(needs, [&](const Axis::Need& need) {
    const Condition& condition = *need.condition;
    if (condition.expression) {
      return is_repeated(condition) ||
             condition.expression->verdict(std::cref(read)) == Expression::Verdict::holds;
    }
    const double parent = point[need.axis];
    return !std::isnan(parent) && admits(condition.values, axes_[need.axis].value_at(parent));
  });
}

}  // namespace tuned::tune::detail
