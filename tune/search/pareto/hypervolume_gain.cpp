// The gain is the integral, over the region that the front leaves free, of the chance that the new
// point dominates that place. With independent objectives, a box's part is a product of one
// integral for each (Yang et al., "Efficient Computation of Expected Hypervolume Improvement Using
// Box Decomposition Algorithms", 2019).
#include "tune/search/pareto/hypervolume_gain.hpp"

#include <algorithm>
#include <functional>

#include "tune/space/bell.hpp"

namespace tuned::tune::detail {
namespace {

constexpr std::size_t max_free_cells = 1024;

/// The integral of the normal distribution function up to `z`.
double integrated_share(double z) {
  return std::max(normal_density(z) + z * normal_share_below(z), 0.0);
}

}  // namespace

HypervolumeGain::HypervolumeGain(std::span<const Corner> front, const Corner& reference,
                                 std::vector<double> slopes)
    : slopes_(std::move(slopes)) {
  std::vector<const Corner*> inside;
  for (const Corner& point : front) {
    if (std::ranges::equal(point.costs, reference.costs, std::less{})) inside.push_back(&point);
  }
  const std::size_t axes = reference.costs.size();
  for (std::size_t axis = 0; axis < axes; ++axis) {
    std::vector<Edge>& edges = edges_.emplace_back();
    edges.push_back({reference.costs[axis], reference.levels[axis]});
    for (const Corner* point : inside) edges.push_back({point->costs[axis], point->levels[axis]});
    std::ranges::sort(edges);
  }
  cells_.push_back({Place(axes, 0), Place(axes, inside.size() + 1)});
  for (const Corner* point : inside) {
    if (cells_.size() > max_free_cells) break;
    Place place;
    for (std::size_t axis = 0; const std::vector<Edge>& edges : edges_) {
      const auto edge = std::ranges::lower_bound(edges, point->costs[axis++], {}, &Edge::cost);
      place.push_back(static_cast<std::size_t>(edge - edges.begin()) + 1);
    }
    cut_away(place);
  }
}

void HypervolumeGain::cut_away(const Place& point) {
  std::vector<Cell> kept;
  for (Cell& cell : cells_) {
    if (!std::ranges::equal(point, cell.high, std::less{})) {
      kept.push_back(std::move(cell));
      continue;
    }
    for (std::size_t axis = 0; axis < point.size(); ++axis) {
      if (cell.low[axis] >= point[axis]) continue;
      kept.emplace_back(cell).high[axis] = point[axis];
      cell.low[axis] = point[axis];
    }
  }
  cells_ = std::move(kept);
}

double HypervolumeGain::expected(std::span<const GaussianProcess::Belief> beliefs) const {
  // By objective and Place: how far the new point's cost is expected to lie below that edge.
  std::vector<std::vector<double>> leads(edges_.size());
  for (std::size_t axis = 0; axis < edges_.size(); ++axis) {
    const auto [mean, deviation] = beliefs[axis];
    const std::vector<Edge>& edges = edges_[axis];
    double z = (edges.front().level - mean) / deviation;
    double integral = integrated_share(z);
    std::vector<double>& lead = leads[axis] = {0, slopes_[axis] * deviation * integral};
    for (std::size_t at = 1; at < edges.size(); ++at) {
      const double next_z = (edges[at].level - mean) / deviation;
      const double next = integrated_share(next_z);
      const double chance =
          next_z - z > 1e-3 ? (next - integral) / (next_z - z) : normal_share_below(z);
      lead.push_back(lead.back() + (edges[at].cost - edges[at - 1].cost) * std::max(chance, 0.0));
      z = next_z;
      integral = next;
    }
  }
  double sum = 0;
  for (const Cell& cell : cells_) {
    double volume = 1;
    for (std::size_t axis = 0; axis < leads.size(); ++axis) {
      volume *= leads[axis][cell.high[axis]] - leads[axis][cell.low[axis]];
    }
    sum += volume;
  }
  return sum;
}

}  // namespace tuned::tune::detail
