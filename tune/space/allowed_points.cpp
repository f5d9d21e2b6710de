#include "tune/space/allowed_points.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t min_search_steps = 2000;
/// Steps times parameters: some tenths of a second.
constexpr std::size_t max_search_work = 1'000'000;
/// Without a gain, for each parameter that it may move, before the search starts afresh.
constexpr std::size_t patience_steps = 40;
/// So many allowed points of no use say that the others are used up too.
constexpr int max_unusable_points = 2000;

/// Anew, or by a step of any size from the whole range down to a millionth of it.
double moved_unit(double unit, Draws& draws) {
  if (draws.below(4) == 0) return draws.unit();
  const double reach = std::pow(1e-6, draws.unit() * draws.unit());
  const double moved = std::abs(unit + reach * (2 * draws.unit() - 1));
  return moved > 1 ? 2 - moved : moved;
}

}  // namespace

AllowedPoints::AllowedPoints(const Space& space, const Params& given) : space_(space) {
  const Domains domains = domains_in(space);
  std::vector<Names> reads;
  for (const auto& expression : space.forbidding_expressions()) {
    bans_.push_back({expression.get(), {}});
    reads.push_back(with_ancestors(domains, expression->names()));
  }
  if (space.has_forbidding_predicates()) {
    bans_.emplace_back();
    Names& all = reads.emplace_back();
    for (const auto& entry : domains) all.insert(entry.first);
  }
  for (const Names& names : reads) relevant_names_.insert(names.begin(), names.end());
  for (const auto& [name, domain] : space) {
    if (!relevant_names_.contains(name)) continue;
    relevant_.add(name, domain);
    if (domain.size() == 1U) {
      constants_.set(name, domain.at(0));
    } else if (!given.contains(name)) {
      free_.emplace_back(name, domain);
    }
  }
  std::ranges::sort(free_, {}, &Space::Entry::first);
  for (std::size_t ban = 0; ban < bans_.size(); ++ban) {
    for (const std::string_view name : reads[ban]) {
      const auto found = std::ranges::lower_bound(free_, name, {}, &Space::Entry::first);
      if (found == free_.end() || found->first != name) continue;
      bans_[ban].free.push_back(static_cast<std::size_t>(found - free_.begin()));
    }
    std::ranges::sort(bans_[ban].free);  // A set's order differs between standard libraries.
  }
}

bool AllowedPoints::exist(const Params& given, std::size_t num_questions) {
  if (bans_.empty()) return true;
  const Params part = relevant_part(given);
  const std::size_t steps = std::max(max_steps() / num_questions, min_search_steps);
  const auto is_relevant = [&part](const auto& entry) { return part.contains(entry.first); };
  if (free_.empty() || std::ranges::all_of(given, is_relevant)) return exist_among(part, steps);
  const auto [answer, is_new] = answers_.try_emplace(key_of(part));
  if (is_new) answer->second = exist_among(part, steps);
  return answer->second;
}

std::optional<Params> AllowedPoints::find(const Params& given, Draws& draws,
                                          const std::function<bool(const Params&)>& is_usable) {
  std::optional<Params> found;
  int unusable = 0;
  const auto is_the_end = [&](Params values) {
    for (const auto& [name, value] : given) values.set(name, value);
    if (Params params = draws.point(space_, values); is_usable(params)) found = std::move(params);
    return found || ++unusable == max_unusable_points;
  };
  const Params part = relevant_part(given);
  // Draws first, since they keep the domains' distributions.
  for (std::size_t tries = 0; tries < min_search_steps; ++tries) {
    const Position drawn = position_at(drawn_units(draws), part);
    if (drawn.is_hopeless || (drawn.broken.empty() && is_the_end(drawn.params))) return found;
  }
  // With more effort than exist(), since a failure here ends the experiment.
  return search(part, draws, 8 * max_steps(), is_the_end) ? found : std::nullopt;
}

bool AllowedPoints::exist_among(const Params& given, std::size_t steps) const {
  std::uint64_t count = 1;
  for (const auto& [name, domain] : free_) {
    count = saturated_product(count, domain.size().value_or(UINT64_MAX));
  }
  if (count > steps) {
    Draws draws(0, 0);
    return search(given, draws, steps, [](const Params& /*params*/) { return true; });
  }
  if (count > 1 && position_at(std::vector(free_.size(), 0.5), given).is_hopeless) return false;
  Params params = given;
  for (std::uint64_t index = 0; index < count; ++index) {
    for (std::uint64_t rest = index; const auto& [name, domain] : free_) {
      params.set(name, domain.at(rest % *domain.size()));
      rest /= *domain.size();
    }
    if (!space_.forbids(settled(relevant_, params))) return true;
  }
  return false;
}

bool AllowedPoints::search(const Params& given, Draws& draws, std::size_t steps,
                           const std::function<bool(const Params&)>& is_the_end) const {
  Position now = position_at(drawn_units(draws), given);
  for (std::size_t idle_steps = 0; steps > 0 && !now.is_hopeless; --steps) {
    if (now.broken.empty() && is_the_end(now.params)) return true;
    const Ban* ban = now.broken.empty() ? nullptr : now.broken[draws.below(now.broken.size())];
    if (ban == nullptr || ++idle_steps > patience_steps * free_.size()) {
      now = position_at(drawn_units(draws), given);
      idle_steps = 0;
      continue;
    }
    std::vector<double> units = ban->expression != nullptr ? now.units : drawn_units(draws);
    do {  // Some gains take several parameters at once.
      double& unit = units[ban->free[draws.below(ban->free.size())]];
      unit = moved_unit(unit, draws);
    } while (ban->expression != nullptr && draws.below(3) == 0);
    Position next = position_at(std::move(units), given);
    if (next.cost < now.cost) idle_steps = 0;
    if (next.cost <= now.cost) now = std::move(next);
  }
  return false;
}

AllowedPoints::Position AllowedPoints::position_at(std::vector<double> units, Params params) const {
  for (std::size_t at = 0; at < free_.size(); ++at) {
    params.set(free_[at].first, free_[at].second.from_unit(units[at]));
  }
  const Params point = settled(relevant_, params);
  Position position{std::move(units), std::move(params)};
  for (const Ban& ban : bans_) {
    double cost = 0;
    if (ban.expression != nullptr) {
      cost = ban.expression->margin(point);
    } else if (position.broken.empty() && space_.forbids(point)) {
      cost = 0.5;  // Below any expression's, as those are met first.
    }
    if (cost > 0) position.broken.push_back(&ban);
    position.is_hopeless = position.is_hopeless || (cost > 0 && ban.free.empty());
    position.cost += cost;
  }
  return position;
}

std::vector<double> AllowedPoints::drawn_units(Draws& draws) const {
  std::vector<double> units(free_.size());
  std::ranges::generate(units, [&draws] { return draws.unit(); });
  return units;
}

std::size_t AllowedPoints::max_steps() const {
  return std::max(max_search_work / (relevant_.size() + bans_.size() + 4), min_search_steps);
}

Params AllowedPoints::relevant_part(const Params& given) const {
  Params part = constants_;
  for (const auto& [name, value] : given) {
    if (relevant_names_.contains(name)) part.set(name, value);
  }
  return part;
}

}  // namespace tuned::tune::detail
