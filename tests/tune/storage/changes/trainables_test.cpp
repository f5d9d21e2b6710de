// The same rules for C++ trainables.
#include <cstdlib>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using tune::trainable;
using tune::TrialResult;

const tune::Space one_to_three{{"x", tune::grid({1, 2, 3})}};

double x_and_shift(Trial& trial) { return just_x(trial) + std::stod(std::getenv("SHIFT")); }

using RankedTrainables = RunTest;

TEST_F(RankedTrainables, OneThatHyperBandStoppedDoesNotWin) {
  const auto worsen = [](Trial& trial) {
    while (trial.report({{"loss", just_x(trial) + 10 * trial.iteration()}})) {
    }
  };
  const tune::Results results =
      run(trainable(worsen), one_to_three, {.max_iterations = 3, .scheduler = tune::hyperband()});
  EXPECT_THAT(each(results, &TrialResult::cut_short), ElementsAre(false, true, true));
  EXPECT_EQ(results.best().metrics.at("loss"), 21);
}

TEST_F(RankedTrainables, AfterAChangeOfEnvOnlyNewOnesAreRankedUntilTheRestAreAccepted) {
  std::vector<int> synced;
  tune::Options options{
      .name = "a",
      .max_concurrent_trials = 1,
      .env = {.vars = {{"SHIFT", "0"}}},
      .after_sync = [&](const TrialResult& trial) { synced.push_back(trial.id); }};
  run(trainable(x_and_shift), one_to_three, options);
  options.env.vars["SHIFT"] = "100";
  const tune::Results results = run(trainable(x_and_shift), one_to_three, options);
  EXPECT_EQ(results.best().metrics.at("loss"), 101);
  EXPECT_EQ(results.best().rerun_of, 0);
  EXPECT_THAT(results.note(), AllOf(HasSubstr("2 of 5 trials"), HasSubstr("accept_earlier")));
  EXPECT_THAT(synced, ElementsAre(0, 1, 2, 3, 4));
  options.accept_earlier = true;
  EXPECT_EQ(run(trainable(x_and_shift), one_to_three, options).best().id, 0);
}

TEST_F(RankedTrainables, AnotherFunctionOfTheSameProgramIsAChange) {
  const auto negated = [](Trial& trial) { return 100 - just_x(trial); };
  run(trainable(just_x), one_to_three, {.name = "a"});
  EXPECT_EQ(run(trainable(negated), one_to_three, {.name = "a"}).best().metrics.at("loss"), 99);
}

TEST_F(RankedTrainables, WithMoreIterationsTheBestGoesOnFromItsCheckpoint) {
  run(trainable(count_up), one_to_three, {.name = "a", .max_iterations = 2});
  const TrialResult best =
      run(trainable(count_up), one_to_three, {.name = "a", .max_iterations = 5}).best();
  EXPECT_EQ(best.cloned_from, 0);
  EXPECT_THAT(column_of(best, "count"), ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(RankedTrainables, AFailedOneIsRetriedFromItsCheckpoint) {
  const auto stumble = [](Trial& trial) {
    if (trial.checkpoint()) return count_up(trial);
    trial.report({{"loss", 9}, {"count", 7}},
                 [](const fs::path& to) { write_text(to / "count", "7"); });
    throw std::runtime_error("no licence");
  };
  tune::Options options{.name = "a", .max_iterations = 3};
  const tune::Space space{{"x", tune::fixed(1)}};
  EXPECT_THAT(states(run(trainable(stumble), space, options)), ElementsAre(TrialState::failed));
  options.retry_failed = true;
  const tune::Results results = run(trainable(stumble), space, options);
  EXPECT_THAT(states(results), ElementsAre(TrialState::completed));
  EXPECT_THAT(column_of(results.best(), "count"), ElementsAre(7, 8, 9));
}

TEST_F(RankedTrainables, AUsedUpBudgetGivesNoBestAfterAChangeAndALargerOneDoes) {
  tune::Options options{.name = "a", .env = {.vars = {{"SHIFT", "0"}}}};
  run(trainable(x_and_shift), one_to_three, options);
  options.env.vars["SHIFT"] = "100";
  options.time_budget = std::chrono::microseconds(1);
  const tune::Results results = run(trainable(x_and_shift), one_to_three, options);
  EXPECT_THAT(refusal(ErrorCode::not_found, [&] { return results.best(); }),
              HasSubstr("accept_earlier"));
  EXPECT_THAT(results.note(), HasSubstr("time_budget"));
  options.time_budget = std::chrono::hours(1);
  EXPECT_EQ(run(trainable(x_and_shift), one_to_three, options).best().id, 3);
}

}  // namespace
}  // namespace tuned::testing
