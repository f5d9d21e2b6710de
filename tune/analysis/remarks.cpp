#include "tune/analysis/remarks.hpp"

#include <fmt/format.h>

#include <cmath>
#include <set>

#include "tune/analysis/best.hpp"
#include "tune/analysis/confirmation.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/analysis/winner.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {
namespace {

/// Two settings may well tie by chance.
constexpr std::size_t least_tied_settings = 3;

std::string unranked_remark(const std::vector<TrialResult>& trials, const Wording& wording) {
  const auto ranked = std::ranges::count(trials, true, &TrialResult::ranked);
  if (ranked + std::ranges::count(trials, true, &TrialResult::outside) == std::ssize(trials))
    return {};
  return fmt::format(
      "{} of {} trials {} ranked. The rest ran before a change, and the best of those has not "
      "repeated its value. {} ranks them all; a larger num_samples adds new ones.",
      ranked, trials.size(), ranked == 1 ? "is" : "are", wording.accept_earlier);
}

std::string outside_remark(const std::vector<TrialResult>& trials, const Setup& setup) {
  const auto count = std::ranges::count(trials, true, &TrialResult::outside);
  if (count == 0) return {};
  const TrialResult& best =
      *std::ranges::min_element(trials, {}, [&setup](const TrialResult& trial) {
        Rank rank = rank_of(trial, setup);
        rank.is_earlier = rank.is_earlier && !trial.outside;
        return std::pair(rank, trial.outside);
      });
  const bool is_better = best.outside && std::isfinite(setup.cost(best));
  return fmt::format(
      "{} of {} trials {} outside the space, and cannot win until it is widened{}. A larger "
      "num_samples adds new ones, if untried points are left.",
      count, trials.size(), count == 1 ? "lies" : "lie",
      is_better ? fmt::format(", though trial {} leads with {} {:.6g}", best.id, setup.metric,
                              best.metrics.at(setup.metric))
                : "");
}

std::string tie_remark(const std::vector<TrialResult>& trials, const Setup& setup,
                       const Wording& wording) {
  // The other metrics may differ.
  if (has_several_goals(setup) || setup.metric == no_metric) return {};
  std::optional<double> value;
  std::set<std::string> settings;
  for (const TrialResult& trial : trials) {
    if (!rank_of(trial, setup).can_win() || has_only_failed_runs(trial, setup.score)) continue;
    const double own = trial.metrics.at(setup.metric);
    if (own != value.value_or(own)) return {};
    value = own;
    settings.insert(trial.params.text());
  }
  if (!value || settings.size() < least_tied_settings) return {};
  return fmt::format(
      "no setting made a difference: all {} gave {} {}. Check that the {} uses its parameters, and "
      "that it does not load a checkpoint or a cached result from {}.",
      settings.size(), setup.metric, *value, wording.trainable, wording.stale_source);
}

}  // namespace

std::string ranking_remark(const std::vector<TrialResult>& trials, const Setup& setup,
                           const std::optional<Confirmation>& confirmation,
                           const Wording& wording) {
  std::string notes = joined_notes(unranked_remark(trials, wording), outside_remark(trials, setup));
  notes = joined_notes(notes, tie_remark(trials, setup, wording));
  const std::optional<TrialResult> best = winner_of(trials, setup, confirmation);
  return best ? joined_notes(notes, later_model_remark(*best)) : notes;
}

std::string joined_notes(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : " Also, ") + second;
}

}  // namespace tuned::tune::detail
