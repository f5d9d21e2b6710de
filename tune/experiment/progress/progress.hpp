#pragma once

#include <optional>
#include <string>
#include <tuned/tune/results.hpp>
#include <vector>

namespace tuned::tune::detail {

/// The state of an experiment, as shown to the user.
struct Progress {
  struct Row {
    int id = 0;
    TrialState state = TrialState::pending;
    int iteration = 0;
    std::optional<double> value{};
    Params params{};
    bool cut_short = false;
  };

  std::filesystem::path dir{};
  std::string metric{};
  int total = 0;
  int running = 0;
  int paused = 0;
  int completed = 0;
  int stopped = 0;
  int failed = 0;
  int finished_earlier = 0;  ///< In earlier runs, so they say nothing of this one's speed.
  std::vector<Row> best{};   ///< A few finished trials, the best first.
  std::vector<Row> live{};   ///< Some of those that are running or waiting.
  std::string last_error{};
  bool has_a_total = true;   ///< False where only time or a stop rule ends the experiment.
  bool is_stopping = false;  ///< After a signal.

  [[nodiscard]] int finished() const { return completed + stopped + failed; }
};

}  // namespace tuned::tune::detail
