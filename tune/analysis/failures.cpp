#include "tune/analysis/failures.hpp"

#include <fmt/format.h>

#include <unordered_map>

#include "runtime/base/text.hpp"

namespace tuned::tune::detail {

std::string kind_of_error(const TrialResult& trial) {
  std::string_view text = trial.error;
  if (const std::string start = trial_error(trial, ""); text.starts_with(start)) {
    text.remove_prefix(start.size());
  }
  return without_digits(std::string(text.substr(0, text.find('\n'))));
}

bool has_only_failed_runs(const TrialResult& trial, Score score) {
  const auto failed = trial.metrics.find("failed_runs");
  return failed != trial.metrics.end() &&
         failed->second >= (score == Score::full ? trial.iteration : 1);
}

std::string trial_error(const TrialResult& trial, std::string_view phrase) {
  return fmt::format("trial {}{}{} {}", trial.id, trial.node.empty() ? "" : " on ", trial.node,
                     phrase);
}

std::string commonest_error(const std::vector<TrialResult>& trials) {
  struct Kind {
    const TrialResult* first = nullptr;
    int count = 0;
  };
  std::unordered_map<std::string, Kind> kinds;
  Kind commonest;
  int failed = 0;
  for (const TrialResult& trial : trials) {
    if (trial.state != TrialState::failed) continue;
    ++failed;
    Kind& kind = kinds.try_emplace(kind_of_error(trial), Kind{&trial}).first->second;
    if (++kind.count > commonest.count) commonest = kind;
  }
  if (commonest.first == nullptr) return {};
  const std::string share =
      commonest.count < failed ? fmt::format(", {} of them", commonest.count) : "";
  return fmt::format("{} of {} trials failed{} like this: {}", failed, trials.size(), share,
                     commonest.first->error);
}

}  // namespace tuned::tune::detail
