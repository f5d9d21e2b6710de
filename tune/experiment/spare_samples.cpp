#include "tune/experiment/spare_samples.hpp"

#include <string>
#include <unordered_set>

#include "tune/analysis/best.hpp"
#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {

std::vector<int> trials_to_rerun(const std::vector<TrialResult>& trials, const Setup& setup) {
  std::vector<const TrialResult*> earlier;
  std::ptrdiff_t spare = setup.num_trials > 0 ? setup.num_trials : PTRDIFF_MAX;
  for (const TrialResult& trial : trials) {
    if (!trial.cloned_from && !trial.rerun_of) --spare;
    if (trial.outside) continue;
    if (!trial.ranked && (!trial.cloned_from || trial.rerun_of)) earlier.push_back(&trial);
  }
  if (earlier.empty() || spare <= 0) return {};
  std::ranges::stable_sort(earlier, {},
                           [&setup](const TrialResult* trial) { return rank_of(*trial, setup); });

  std::unordered_set<std::string> covered;
  for (const TrialResult& trial : trials) {
    const bool was_dropped = trial.state == TrialState::stopped && trial.metrics.empty();
    if (!trial.ranked || was_dropped) continue;
    if (covered.insert(key_of(trial.params)).second && trial.rerun_of) --spare;
  }
  std::vector<int> ids;
  for (const TrialResult* trial : earlier) {
    if (std::ssize(ids) < spare && covered.insert(key_of(trial->params)).second) {
      ids.push_back(trial->id);
    }
  }
  return ids;
}

}  // namespace tuned::tune::detail
