#include "tune/analysis/remarks.hpp"

#include <fmt/core.h>

#include <set>

#include "tune/analysis/best.hpp"
#include "tune/analysis/failures.hpp"
#include "tune/search/pareto/goals.hpp"

namespace tuned::tune::detail {
namespace {

/// Two settings may well tie by chance.
constexpr std::size_t least_tied_settings = 3;

std::string unranked_remark(const std::vector<TrialResult>& trials, const Wording& wording) {
  const auto ranked = std::ranges::count(trials, true, &TrialResult::ranked);
  if (ranked == std::ssize(trials)) return {};
  return fmt::format(
      "{} of {} trials {} ranked. The rest ran before a change, and the best of those has not "
      "repeated its value. {} ranks them all; a larger num_samples adds new ones.",
      ranked, trials.size(), ranked == 1 ? "is" : "are", wording.accept_earlier);
}

std::string tie_remark(const std::vector<TrialResult>& trials, const Setup& setup,
                       const Wording& wording) {
  if (has_several_goals(setup)) return {};  // The other metrics may differ.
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
                           const Wording& wording) {
  return joined_notes(unranked_remark(trials, wording), tie_remark(trials, setup, wording));
}

std::string joined_notes(const std::string& first, const std::string& second) {
  return first + (first.empty() || second.empty() ? "" : " Also, ") + second;
}

}  // namespace tuned::tune::detail
