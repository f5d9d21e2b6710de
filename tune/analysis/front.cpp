#include "tune/analysis/front.hpp"

#include <map>
#include <utility>

#include "tune/analysis/best.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/search/pareto/dominance.hpp"

namespace tuned::tune::detail {

std::vector<TrialResult> front_of(const std::vector<TrialResult>& trials, const Setup& setup) {
  // A trial that ends early has used little time and memory, which is no merit.
  std::map<std::pair<bool, bool>, std::vector<const TrialResult*>> tiers;
  for (const TrialResult& trial : trials) {
    const Rank rank = rank_of(trial, setup);
    if (rank.can_win())
      tiers[{rank.is_partial, has_only_failed_runs(trial, setup.score)}].push_back(&trial);
  }
  if (!best_of(trials, setup)) return {};
  const std::vector<const TrialResult*>& rivals = tiers.begin()->second;
  std::vector<Costs> costs;
  costs.reserve(rivals.size());
  for (const TrialResult* trial : rivals) costs.push_back(setup.costs(trial->metrics));
  const std::vector<std::vector<std::size_t>> fronts = sort_into_fronts(costs);
  std::vector<TrialResult> front;
  for (const std::size_t at : fronts.front()) front.push_back(*rivals[at]);
  return front;
}

std::vector<TrialResult> certain_front_of(const std::vector<TrialResult>& trials,
                                          const Setup& setup, const std::filesystem::path& dir) {
  std::vector<TrialResult> front = front_of(trials, setup);
  std::erase_if(front, [&dir](const TrialResult& trial) {
    return !refusal_of(dir, trial.id, trial.cut_short).empty();
  });
  return front;
}

}  // namespace tuned::tune::detail
