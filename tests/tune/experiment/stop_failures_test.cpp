#include "tests/tune/experiment/run_test.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using StopFailures = CommandTest;

TEST_F(StopFailures, EachRunCountsItsOwnAndNoPointIsLost) {
  const auto states = [this] {
    return each(trials_of("[ $1 -ge 5 ] && echo loss=$1", "{x}",
                          "name: a\nspace: {x: {grid: [1, 2, 3, 4, 5]}}\nmax_failures: 1\n"
                          "max_concurrent_trials: 1\nstop: {failures: 3}"),
                "/state");
  };
  EXPECT_THAT(states(), ElementsAre("failed", "failed", "failed"));
  EXPECT_THAT(last.err, HasSubstr("3 trials have failed and stop.failures is 3"));
  EXPECT_THAT(states(), ElementsAre("failed", "failed", "failed", "failed", "completed"));
  EXPECT_EQ(last.status, 0);
}

using StopFailuresOfAFunction = RunTest;

TEST_F(StopFailuresOfAFunction, HaltsRunningTrialsAndTheNextRunResumesThem) {
  const auto work = [](Trial& trial, const fs::path& at) {
    if (trial.id() == 1) {
      if (eventually([&] { return fs::exists(at / "saved"); })) throw std::runtime_error("bad");
    }
    if (trial.id() > 0 || trial.checkpoint()) return void(trial.report({{"loss", 0}}));
    while (trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "state", ""); }))
      write_text(at / "saved", "");
  };
  const auto search = [&] {
    return run(tune::trainable(work, marks), {{"x", tune::grid({1, 2, 3})}},
               {.name = "a",
                .max_concurrent_trials = 2,
                .resources = {.cpus = 0.1},
                .stop = {.failures = 1}});
  };
  const tune::Results first = search();
  EXPECT_THAT(states(first), ElementsAre(TrialState::pending, TrialState::failed));
  EXPECT_THAT(first.note(), HasSubstr("trial 1 has failed and stop.failures is 1"));
  const tune::Results second = search();
  EXPECT_THAT(states(second),
              ElementsAre(TrialState::completed, TrialState::failed, TrialState::completed));
  EXPECT_EQ(second.trials().at(0).iteration, first.trials().at(0).iteration + 1);
  EXPECT_THAT(second.note(), ::testing::Not(HasSubstr("stopped early")));
}

}  // namespace
}  // namespace tuned::testing
