#pragma once

#include <memory>
#include <tuned/tune/searcher.hpp>

#include "tune/search/model/methods.hpp"

namespace tuned::tune::detail {

/// How a searcher works where there are several objectives, or constraints.
enum class ParetoMethod {
  portfolio,    ///< As `hypervolume`, until NSGA-II takes most turns in a long search.
  hypervolume,  ///< Hypervolume steps, and for the ends the plain method on one objective.
  by_rank,      ///< The plain method, with each trial's place in Outcomes::ranking() as its cost.
  evolution,    ///< NSGA-II alone.
};

/// As searcher_by(), by all objectives and constraints. `plain` makes a method for one cost.
[[nodiscard]] std::unique_ptr<Searcher> searcher_for_all_goals(const Setup& setup,
                                                               int initial_trials,
                                                               ParetoMethod method,
                                                               const MakeMethod& plain);

}  // namespace tuned::tune::detail
