#pragma once

#include <tuned/tune/setup.hpp>

namespace tuned::tune::detail {

/// What holds for every trial of an experiment.
struct Rules {
  Setup setup{};
  Score score = Score::last;
  int max_failures = 0;
  int checkpoint_every = 1;
  bool restores = true;         ///< Whether the trainable can start from a checkpoint.
  std::filesystem::path dir{};  ///< The experiment's, in storage.
};

[[nodiscard]] constexpr bool is_finished(TrialState state) {
  return state == TrialState::completed || state == TrialState::stopped ||
         state == TrialState::failed;
}

}  // namespace tuned::tune::detail
