#include "tune/experiment/spare_samples.hpp"

#include <string>
#include <unordered_set>

#include "tune/analysis/best.hpp"
#include "tune/space/combinations.hpp"

namespace tuned::tune::detail {
namespace {

/// False for an unranked trial, and for a rerun that was dropped before it had a value.
bool covers_its_point(const TrialResult& trial) {
  return trial.ranked && (trial.state != TrialState::stopped || !trial.metrics.empty());
}

}  // namespace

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
    if (!covers_its_point(trial)) continue;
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

std::optional<int> baseline_to_rerun(const std::vector<TrialResult>& trials, const Setup& setup) {
  if (setup.baseline.size() == 0) return std::nullopt;
  std::optional<int> earlier;
  for (const TrialResult& trial : trials) {
    if (trial.outside || trial.params != setup.baseline) continue;
    if (covers_its_point(trial)) return std::nullopt;
    if (!earlier && !trial.ranked) earlier = trial.id;
  }
  return earlier;
}

}  // namespace tuned::tune::detail
