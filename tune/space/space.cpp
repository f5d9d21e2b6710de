#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <numeric>
#include <tuned/tune/space.hpp>

#include "tune/space/conditions.hpp"

namespace tuned::tune {

Space& Space::add(std::string name, Domain domain) {
  entries_.emplace_back(std::move(name), std::move(domain));
  return *this;
}

Space& Space::forbid(std::function<bool(const Params&)> is_forbidden) {
  if (is_forbidden) bans_.push_back(std::move(is_forbidden));
  return *this;
}

Space& Space::forbid(std::string expression) {
  expressions_.push_back(std::make_shared<const detail::Expression>(std::move(expression)));
  return *this;
}

Space& Space::try_first(Params params) {
  first_points_.push_back(std::move(params));
  return *this;
}

bool Space::forbids(const Params& params) const {
  const auto holds = [&params](const auto& expression) { return expression->holds(params); };
  return std::ranges::any_of(expressions_, holds) ||
         std::ranges::any_of(bans_, [&params](const auto& ban) { return ban(params); });
}

Params Space::from_unit(std::span<const double> units) const {
  if (units.size() != size()) {
    throw Error(
        ErrorCode::invalid_argument,
        fmt::format("the space has {} parameters, but got {} units.", size(), units.size()));
  }
  std::vector<std::size_t> order(size());  // By name, in which a large Params fills quickly.
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [this](std::size_t at) -> auto& { return entries_[at].first; });
  Params params;
  for (const std::size_t at : order) {
    params.set(entries_[at].first, entries_[at].second.from_unit(units[at]));
  }
  return detail::settled(*this, std::move(params));
}

std::vector<double> Space::to_unit(const Params& params) const {
  const detail::Names idle = detail::idle_names(*this, params);
  std::vector<double> units;
  units.reserve(size());
  for (const auto& [name, domain] : entries_) {
    const bool has_no_unit =
        idle.contains(name) || (domain.is_open() && !domain.contains(params.at(name)));
    units.push_back(has_no_unit ? 0.5 : domain.to_unit(params.at(name)));
  }
  return units;
}

bool Space::contains(const Params& params) const {
  const detail::Names idle = detail::idle_names(*this, params);
  std::size_t present = 0;
  for (const auto& [name, domain] : entries_) {
    const bool applies = !idle.contains(name);
    if (!applies && !domain.fallback()) continue;
    if (!params.contains(name)) return false;
    const Value& value = params.at(name);
    if (applies ? !domain.is_open() && !domain.contains(value) : value != *domain.fallback())
      return false;
    ++present;
  }
  return present == params.size() && !forbids(params);
}

}  // namespace tuned::tune
