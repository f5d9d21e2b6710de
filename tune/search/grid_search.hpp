#pragma once

#include <tuned/tune/searcher.hpp>

namespace tuned::tune::detail {

/// Whether it is the searcher `grid`, whose combinations the Proposer then gives their turns.
[[nodiscard]] bool is_grid_search(const Searcher& searcher);

}  // namespace tuned::tune::detail
