#include "tune/config/read_constraints.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "runtime/base/text.hpp"
#include "runtime/config/quantities.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::config {
namespace {

/// A unit is taken only where it cannot be misread: `5m` may be a time, and `size_mb` has no bytes.
std::optional<double> bound_in(const std::string& text, const std::string& metric) {
  if (const std::optional<double> number = parse_real(text)) return number;
  static const RE2 in_seconds(R"((?i).*[_/](s|secs?|seconds)|seconds)");
  if (RE2::FullMatch(metric, in_seconds)) return parse_duration(text);
  static const RE2 in_another_unit(R"((?i).*[_/]([kmgt]i?b|[mun]s|[kmg]))");
  if (RE2::FullMatch(metric, in_another_unit) || text.ends_with('m')) return std::nullopt;
  const std::optional<std::uint64_t> bytes = parse_size(text);
  return bytes ? std::optional(static_cast<double>(*bytes)) : std::nullopt;
}

tune::Constraint read_constraint(const Field& field) {
  static const RE2 form(R"(\s*([^<>=]*[^<>=\s])\s*([<>]=?)\s*([^<>=]*[^<>=\s])\s*)");
  tune::Constraint constraint;
  std::string sign;
  std::string bound;
  if (!field.is_scalar() ||
      !RE2::FullMatch(field.text(), form, &constraint.metric, &sign, &bound) ||
      parse_real(constraint.metric)) {
    field.refuse("a metric, then <, <=, >= or >, and a number, as in `recall >= 0.9`");
  }
  const auto& signs = tune::detail::relation_signs;
  constraint.relation = static_cast<tune::Relation>(std::ranges::find(signs, sign) - signs.begin());
  const std::optional<double> number = bound_in(bound, constraint.metric);
  if (!number) {
    field.fail(fmt::format(
        "\"{}\" is no bound for {}. Write a plain number, in the unit that the program prints. To "
        "rule out values of parameters, use `forbid`.",
        printable(bound), printable(constraint.metric)));
  }
  constraint.bound = *number;
  return constraint;
}

}  // namespace

std::vector<tune::Constraint> read_constraints(const Field& field) {
  std::vector<tune::Constraint> constraints;
  for (const Field& item : field.items()) constraints.push_back(read_constraint(item));
  return constraints;
}

}  // namespace tuned::config
