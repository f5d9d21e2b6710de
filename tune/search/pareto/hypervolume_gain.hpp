#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "tune/search/gp/gaussian_process.hpp"
#include "tune/search/pareto/dominance.hpp"

namespace tuned::tune::detail {

/// The hypervolume that an uncertain point is expected to add to a front. It is exact, unless the
/// front needs too many boxes; then the last of its points are left out.
class HypervolumeGain {
 public:
  /// A point's costs, in which volumes are measured, and the levels that models give to those.
  struct Corner {
    Costs costs;
    Costs levels;
  };

  /// Only what is better than `reference` in every objective counts. `slopes` are each
  /// objective's costs per level below the front.
  HypervolumeGain(std::span<const Corner> front, const Corner& reference,
                  std::vector<double> slopes);

  /// With a normal belief in each objective's level.
  [[nodiscard]] double expected(std::span<const GaussianProcess::Belief> beliefs) const;

 private:
  struct Edge {
    double cost = 0;
    double level = 0;

    friend auto operator<=>(const Edge&, const Edge&) = default;
  };
  /// On each axis, a number of edges: 0 is minus infinity, and 1 the lowest edge.
  using Place = std::vector<std::size_t>;
  struct Cell {
    Place low;
    Place high;
  };

  void cut_away(const Place& point);

  std::vector<double> slopes_;
  std::vector<std::vector<Edge>> edges_;  ///< By objective, rising up to the reference.
  std::vector<Cell> cells_;               ///< They fill the region that the front leaves free.
};

}  // namespace tuned::tune::detail
