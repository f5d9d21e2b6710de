#pragma once

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {

/// With a checkpoint every 2 iterations and `max_failures` = 1. The first attempt reports the
/// losses 1, 2 and 103 and fails; the second reports 3 and returns `final`. Each then waits for the
/// mark with its number, unless `marks` is empty.
inline tune::Metrics restart_once(Trial& trial, const fs::path& marks) {
  const auto save = [](const fs::path& to) { write_text(to / "state", ""); };
  if (trial.checkpoint()) {
    trial.report({{"loss", 3}}, save);
  } else {
    for (const double loss : {1, 2, 103}) trial.report({{"loss", loss}}, save);
  }
  const fs::path mark = marks / std::to_string(trial.attempt());
  while (!marks.empty() && !eventually([&] { return fs::exists(mark); })) {
  }
  if (trial.attempt() == 0) throw std::runtime_error("once");
  return {{"final", 7}};
}

}  // namespace tuned::testing
