#include "tune/space/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "runtime/base/limit.hpp"
#include "runtime/base/text.hpp"
#include "tune/space/check_expression.hpp"
#include "tune/space/conditions.hpp"

namespace tuned::tune::detail {
namespace {

/// Beyond this, rounding errors would be as large as the tolerance for a step's value.
constexpr std::uint64_t max_steps = std::uint64_t{1} << 40U;

/// What is wrong with a domain of reals or integers, or nothing.
template <class Number>
std::string range_fault(const Domain& domain, std::string_view linear, std::string_view least) {
  const Number low = domain.low().as<Number>().value_or(0);
  const Number high = domain.high().as<Number>().value_or(0);
  const std::string name = fmt::format("{}{}", domain.is_log() ? "log" : "", linear);
  if (!std::isfinite(low) || !std::isfinite(high)) {
    return fmt::format("{} needs finite bounds, but got {} and {}.", name, low, high);
  }
  if (low > high) {
    return fmt::format("the range of {0}({1}, {2}) is reversed. Write {0}({2}, {1}).", name, low,
                       high);
  }
  if (domain.is_log() && low <= 0) {
    return fmt::format("{} needs a lower bound above 0, but got {}. Use {}, or {}.", name, low,
                       linear, least);
  }
  return {};
}

std::string bell_fault(const Domain& domain) {
  const char* const name = domain.is_log() ? "lognormal" : "normal";
  const auto [mean, deviation] = *domain.bell();
  const double low = domain.low().as<double>().value_or(0);
  const double high = domain.high().as<double>().value_or(0);
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation <= 0) {
    return fmt::format("{} needs a finite mean and a deviation above 0, but got {} and {}.", name,
                       mean, deviation);
  }
  if (!std::isfinite(low) || !std::isfinite(high) || (domain.is_log() && low <= 0)) {
    return fmt::format("{}({}, {}) reaches past the range of numbers. Narrow it.", name, mean,
                       deviation);
  }
  if (low < high) return {};
  return fmt::format(
      "the bounds of {}({}, {}) are reversed, or leave nothing within five "
      "deviations of its mean.",
      name, mean, deviation);
}

std::string step_fault(const Domain& domain) {
  const Value& step = *domain.step();
  const double size = step.as<double>().value_or(0);
  if (!domain.values().empty()) return "only a range can have a step. List the values instead.";
  if (!std::isfinite(size) || size <= 0) {
    return fmt::format("the step must be a number above 0, but is {}.", step.text());
  }
  if (domain.kind() == Domain::Kind::integer) {
    if (step.kind() == Value::Kind::integer) return {};
    return fmt::format("integers need a whole step, but got {}. Use a real range.", step.text());
  }
  if (domain.size().value_or(max_steps) >= max_steps) {
    return fmt::format("the step {} is too fine for this range. Leave it out.", step.text());
  }
  if (*domain.at(0).as<double>() <= *domain.high().as<double>() + size * 1e-9) return {};
  return fmt::format("no multiple of the step {} lies within its bounds.", step.text());
}

std::string values_fault(const Domain& domain) {
  if (domain.bell()) return bell_fault(domain);
  if (domain.kind() == Domain::Kind::real) return range_fault<double>(domain, "uniform", "1e-8");
  if (domain.kind() == Domain::Kind::integer) {
    return range_fault<std::int64_t>(domain, "uniform_int", "1");
  }
  if (domain.values().empty()) {
    return fmt::format("the {} is empty. Give it at least one value.",
                       domain.kind() == Domain::Kind::grid ? "grid" : "choice");
  }
  const auto is_nan = [](const Value& value) { return std::isnan(value.as<double>().value_or(0)); };
  if (std::ranges::any_of(domain.values(), is_nan)) return "NaN cannot be a value.";
  return {};
}

std::string domain_fault(const Domain& domain) {
  std::string fault = values_fault(domain);
  if (fault.empty() && domain.step()) fault = step_fault(domain);
  if (fault.empty() && domain.fallback() && domain.conditions().empty()) {
    return "it has `otherwise`, but no `when`. Add one, or remove the other.";
  }
  return fault;
}

bool can_meet(const Domain& range, const Domain& parent) {
  if (!parent.values().empty()) {
    return std::ranges::any_of(parent.values(),
                               [&range](const Value& each) { return admits(range, each); });
  }
  return range.low().as<double>() <= parent.high().as<double>() &&
         parent.low().as<double>() <= range.high().as<double>();
}

std::string condition_fault(const Domain& domain, const Condition& condition,
                            const Domains& domains) {
  if (condition.expression && !is_repeated(condition)) {
    const std::string fault = expression_fault(*condition.expression, ExpressionUse::when, domains);
    if (!fault.empty()) return "in `when`, " + fault;
  }
  const std::string name = printable(condition.name);
  const auto found = domains.find(condition.name);
  if (found == domains.end()) return fmt::format("`when` names {}, which the space lacks.", name);
  const Domain& parent = *found->second;
  const bool is_constant =
      condition.expression && parent.size() == 1U && parent.conditions().empty();
  if (domain.kind() == Domain::Kind::grid && parent.kind() != Domain::Kind::grid && !is_constant) {
    return fmt::format("a grid can depend only on a grid. Make {} one, or this a choice.", name);
  }
  if (condition.expression) return {};
  if (const std::string fault = values_fault(condition.values); !fault.empty()) {
    return "in `when`, " + fault;
  }
  if (condition.values.values().empty() && !can_meet(condition.values, parent)) {
    return fmt::format("`when` asks for a range in which {} has no value.", name);
  }
  for (const Value& value : condition.values.values()) {
    if (admits(parent, value)) continue;
    return fmt::format("`when` asks for {} = {}, which is not among its values.", name,
                       printable(value.text()));
  }
  return {};
}

/// A parameter that depends on itself, or on one that does; or null.
const std::string* circular(const Space& space) {
  std::unordered_map<std::string_view, std::size_t> open_conditions;
  std::vector<std::string_view> grounded;
  for (const auto& [name, domain] : space) {
    open_conditions[name] = domain.conditions().size();
    if (domain.conditions().empty()) grounded.push_back(name);
  }
  const Dependents dependents = dependents_in(space);
  for (std::size_t at = 0; at < grounded.size(); ++at) {
    for (auto [each, end] = dependents.equal_range(grounded[at]); each != end; ++each) {
      if (--open_conditions[each->second] == 0) grounded.push_back(each->second);
    }
  }
  for (const Space::Entry& entry : space) {
    if (open_conditions[entry.first] > 0) return &entry.first;
  }
  return nullptr;
}

/// Whether the values that `point` gives leave open if the condition holds.
bool is_left_open(const Condition& condition, const Params& point, const Names& idle,
                  const Domains& domains) {
  const auto read = [&](const std::string& name) -> Reading {
    if (idle.contains(name)) return {};
    return point.contains(name) ? Reading{point.at(name)} : unchosen_reading(domains.at(name));
  };
  return read(condition.name).is_undecided &&
         domains.at(condition.name)->kind() != Domain::Kind::grid &&
         (!condition.expression ||
          condition.expression->verdict(read) == Expression::Verdict::undecided);
}

std::string first_point_fault(const Space& space, const Params& point, const Domains& domains) {
  const Names idle = idle_names(space, point);
  for (const auto& [name, value] : point) {
    const auto found = domains.find(name);
    if (found == domains.end()) return fmt::format("the space lacks {}.", printable(name));
    if (found->second->kind() == Domain::Kind::grid) {
      return fmt::format("{} is a grid, all of whose values are tried. Leave it out.", name);
    }
    if (idle.contains(name)) continue;
    for (const Condition& condition : found->second->conditions()) {
      if (!is_left_open(condition, point, idle, domains)) continue;
      return fmt::format("{} depends on {}. Give that too.", name, condition.name);
    }
    if (found->second->is_open() || found->second->contains(value)) continue;
    return fmt::format("{} = {} is outside its domain.", name, printable(value.text()));
  }
  const bool is_whole = std::ranges::all_of(space, [&](const Space::Entry& entry) {
    return point.contains(entry.first) || idle.contains(entry.first);
  });
  return is_whole && space.forbids(settled(space, point)) ? "this point is forbidden." : "";
}

}  // namespace

std::optional<SpaceFault> find_fault(const Space& space) {
  Domains domains;
  for (const auto& [name, domain] : space) {
    std::string fault = domain_fault(domain);
    if (name.empty() || !is_utf8(name)) fault = "a parameter needs a name, in UTF-8.";
    if (!domains.emplace(name, &domain).second) {
      fault = "this name is in the space twice. Remove one.";
    }
    if (!fault.empty()) return SpaceFault{name, {}, fault};
  }
  for (const auto& [name, domain] : space) {
    for (const Condition& condition : domain.conditions()) {
      const std::string fault = condition_fault(domain, condition, domains);
      if (!fault.empty()) return SpaceFault{name, {}, fault};
    }
  }
  if (const std::string* name = circular(space)) {
    return SpaceFault{*name, {}, "its `when` leads in a circle."};
  }
  for (const auto& expression : space.forbidding_expressions()) {
    const std::string fault = expression_fault(*expression, ExpressionUse::forbid, domains);
    if (!fault.empty()) return SpaceFault{{}, {}, fault};
  }
  for (std::size_t index = 0; index < space.first_points().size(); ++index) {
    const std::string fault = first_point_fault(space, space.first_points()[index], domains);
    if (!fault.empty()) return SpaceFault{{}, index, fault};
  }
  return std::nullopt;
}

void check_num_parameters(std::size_t count) {
  constexpr runtime::Limit limit{"TUNED_MAX_PARAMETERS", 10'000, 100'000'000};
  if (count <= runtime::value_of(limit)) return;
  throw Error(ErrorCode::limit_exceeded,
              fmt::format("the space has {} parameters, but the limit is {}. Set {} to allow more.",
                          count, runtime::value_of(limit), limit.variable));
}

void check_space(const Space& space) {
  check_num_parameters(space.size());
  const std::optional<SpaceFault> fault = find_fault(space);
  if (!fault) return;
  std::string place = "forbid";
  if (fault->parameter) place = "space." + as_utf8(*fault->parameter);
  if (fault->first_point) place = fmt::format("try_first, point {}", *fault->first_point + 1);
  throw Error(ErrorCode::invalid_argument, fmt::format("{}: {}", place, fault->text));
}

void check_setting(std::string_view owner, std::string_view name, double value, double least,
                   double most) {
  if (value >= least && value <= most) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{}: {} must be at {} {}, but is {}.", owner, name,
                          value > most ? "most" : "least", value > most ? most : least, value));
}

}  // namespace tuned::tune::detail
