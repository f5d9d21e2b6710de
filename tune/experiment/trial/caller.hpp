#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuned/tune/results.hpp>

#include "tune/proto/trial.pb.h"

namespace tuned::tune::detail {

/// The say that the program which started `tuned run`, such as a Python script, has in the search.
/// Either function may be empty. Neither is called in a replay, and trials wait for both.
struct Caller {
  enum class Answer { proceed, end_trial, end_experiment };

  /// The parameters that a new trial or a clone really gets. Only open ones may differ.
  std::function<Params(const TrialResult&)> complete{};
  std::function<Answer(const proto::Iteration&, const Params&)> judge{};
  bool restarts_failed = false;  ///< With `retry_failed`, from the first iteration.
  /// A sentence, where a run under the same name does not continue the experiment.
  std::optional<std::string> how_to_continue{};
};

}  // namespace tuned::tune::detail
