#pragma once

#include <tuned/tune/searcher.hpp>
#include <vector>

#include "tune/search/past_search.hpp"

namespace tuned::tune::detail {

/// Gives `past` a share of the searcher's turns, which follows how well it ranks the new results.
/// The searcher hears of those trials as of any other, and of none of `past`. Two of these around
/// one searcher take different turns if their `phase`, from 0 to 1, differs.
[[nodiscard]] std::unique_ptr<Searcher> warmed(const Setup& setup,
                                               std::unique_ptr<Searcher> searcher,
                                               std::vector<PastSearch> past, double phase = 0);

}  // namespace tuned::tune::detail
