#pragma once

#include <cstdint>
#include <tuned/tune/setup.hpp>

namespace tuned::tune::detail {

/// What holds for every trial of an experiment.
struct Rules {
  Setup setup{};
  int max_failures = 0;
  int checkpoint_every = 1;
  bool restores = true;         ///< Whether the trainable can start from a checkpoint.
  bool runs_a_command = false;  ///< See Recipe.
  double trial_timeout_s = 0;
  double time_budget_s = 0;
  int same_failures = 0;        ///< See StopRules.
  std::filesystem::path dir{};  ///< The experiment's, in storage.
  std::uint64_t max_log_bytes = 0;
  bool reuses_workers = false;
};

/// The convention whose value a trial wants the user told, once, at the end of the run.
constexpr const char* note_key = "note";

[[nodiscard]] constexpr bool is_finished(TrialState state) {
  return state == TrialState::completed || state == TrialState::stopped ||
         state == TrialState::failed;
}

}  // namespace tuned::tune::detail
