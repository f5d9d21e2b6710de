// Deb et al., "A Fast and Elitist Multiobjective Genetic Algorithm: NSGA-II", 2002, in its
// steady-state form: the population is the best trials so far, so no trial waits for a generation.
#include "tune/search/pareto/variation.hpp"

#include <algorithm>
#include <cmath>

namespace tuned::tune::detail {
namespace {

constexpr std::size_t least_parents = 8;
constexpr std::size_t max_parents = 64;
constexpr int max_unusable_children = 64;
/// Of simulated binary crossover. A higher one keeps children nearer to their parents.
constexpr double crossover_index = 5;

/// A share of a range, from a third down to a hundredth, evenly on a log scale.
double random_reach(Draws& draws) { return 0.3 * std::pow(0.03, draws.unit()); }

/// Changes about one of the values that apply, and at least one where `must`.
void change_a_few(SuggestContext& context, Point& point, bool must) {
  Draws& draws = context.draws();
  std::vector<std::size_t> free;
  for (std::size_t index = 0; index < point.size(); ++index) {
    if (!std::isnan(point[index]) && !context.is_given(index)) free.push_back(index);
  }
  if (free.empty()) return;
  const std::size_t surely = must ? free[draws.below(free.size())] : point.size();
  for (const std::size_t index : free) {
    if (index != surely && draws.unit() * static_cast<double>(free.size()) > 0.7) continue;
    const Axis& axis = context.encoding()[index];
    double& coordinate = point[index];
    if (axis.is_categorical || draws.unit() < 0.3) {
      coordinate = idle;
      continue;
    }
    const double step = 2 * random_reach(draws) * draws.normal();
    const double moved = axis.snapped(std::clamp(coordinate + step, 0.0, 1.0));
    const bool is_stuck = moved == coordinate && axis.count > 0;
    coordinate = is_stuck ? axis.neighbour(coordinate, step < 0 ? -1 : 1) : moved;
  }
}

}  // namespace

Point mutated(SuggestContext& context, Point point) {
  Draws& draws = context.draws();
  if (draws.unit() < 0.6) {
    change_a_few(context, point, true);
  } else {
    const double reach = random_reach(draws);
    for (std::size_t index = 0; index < point.size(); ++index) {
      if (context.encoding()[index].is_categorical) continue;
      point[index] = std::clamp(point[index] + reach * draws.normal(), 0.0, 1.0);
    }
  }
  context.settle(point);
  return point;
}

Point crossed(SuggestContext& context, const Point& one, const Point& other) {
  Draws& draws = context.draws();
  Point child = one;
  for (std::size_t index = 0; index < child.size(); ++index) {
    if (std::isnan(other[index]) || (draws.unit() < 0.5 && !std::isnan(one[index]))) continue;
    child[index] = other[index];
    if (context.encoding()[index].is_categorical || std::isnan(one[index])) continue;
    const double unit = draws.unit();
    const double spread =
        std::pow(unit < 0.5 ? 2 * unit : 0.5 / (1 - unit), 1 / (crossover_index + 1));
    child[index] = std::clamp(std::lerp(one[index], other[index], (1 + spread) / 2), 0.0, 1.0);
  }
  context.settle(child);
  return child;
}

std::optional<Point> offspring(SuggestContext& context,
                               std::span<const TrialCosts* const> ranking) {
  if (ranking.empty()) return std::nullopt;
  const std::size_t parents =
      std::min(std::clamp(ranking.size() / 4, least_parents, max_parents), ranking.size());
  const auto tournament = [&]() -> const Point& {
    const std::size_t one = context.draws().below(parents);
    return ranking[std::min(one, context.draws().below(parents))]->point;
  };
  for (int tries = 0; tries < max_unusable_children; ++tries) {
    const Point& one = tournament();
    Point child = crossed(context, one, tournament());
    change_a_few(context, child, child == one);
    context.settle(child);
    if (context.allows(child)) return child;
  }
  return std::nullopt;
}

}  // namespace tuned::tune::detail
