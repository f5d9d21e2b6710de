#include "tune/space/check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "tune/space/text.hpp"

namespace tuned::tune::detail {
namespace {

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

std::string domain_fault(const Domain& domain) {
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

}  // namespace

void check_space(const Space& space) {
  if (space.size() > max_parameters) {
    throw Error(ErrorCode::limit_exceeded,
                fmt::format("the space has {} parameters, but the limit is {}.", space.size(),
                            max_parameters));
  }
  std::unordered_set<std::string_view> names;
  for (const auto& [name, domain] : space) {
    std::string fault = domain_fault(domain);
    if (name.empty() || !is_utf8(name)) fault = "a parameter needs a name, in UTF-8.";
    if (!names.insert(name).second) fault = "this name is in the space twice. Remove one.";
    if (!fault.empty()) {
      throw Error(ErrorCode::invalid_argument, fmt::format("space.{}: {}", as_utf8(name), fault));
    }
  }
}

}  // namespace tuned::tune::detail
