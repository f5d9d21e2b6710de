#include "tune/search/pareto/dominance.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace tuned::tune::detail {

bool dominates(const Costs& one, const Costs& other) {
  return std::ranges::equal(one, other, std::less_equal{}) && one != other;
}

// Zhang et al., "An Efficient Approach to Nondominated Sorting for Evolutionary Multiobjective
// Optimization", 2015. In the order of costs, only an earlier point can dominate a later one.
std::vector<std::vector<std::size_t>> sort_into_fronts(std::span<const Costs> points) {
  std::vector<std::size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t at) -> auto& { return points[at]; });
  std::vector<std::vector<std::size_t>> fronts;
  for (const std::size_t at : order) {
    const auto beats = [&](std::size_t other) { return dominates(points[other], points[at]); };
    const auto place = std::ranges::partition_point(fronts, [&](const auto& front) {
      // With two objectives, if any member dominates the point then the newest does.
      if (points[at].size() <= 2) return beats(front.back());
      return std::any_of(front.rbegin(), front.rend(), beats);
    });
    (place == fronts.end() ? fronts.emplace_back() : *place).push_back(at);
  }
  return fronts;
}

// The crowding distance of Deb et al., "A Fast and Elitist Multiobjective Genetic Algorithm:
// NSGA-II", 2002.
std::vector<std::size_t> crowded_order(std::span<const Costs> points) {
  std::vector<std::size_t> order;
  std::vector<double> room(points.size());
  for (std::vector<std::size_t>& front : sort_into_fronts(points)) {
    for (std::size_t axis = points.front().size(); axis-- > 0;) {
      const auto cost = [&](std::size_t at) { return points[at][axis]; };
      std::ranges::stable_sort(front, {}, cost);
      const double range = cost(front.back()) - cost(front.front());
      if (range == 0 || !std::isfinite(range)) continue;
      room[front.front()] = room[front.back()] = INFINITY;
      for (std::size_t place = 1; place + 1 < front.size(); ++place) {
        room[front[place]] += (cost(front[place + 1]) - cost(front[place - 1])) / range;
      }
    }
    std::ranges::stable_sort(front, std::greater{}, [&room](std::size_t at) { return room[at]; });
    order.insert(order.end(), front.begin(), front.end());
  }
  return order;
}

}  // namespace tuned::tune::detail
