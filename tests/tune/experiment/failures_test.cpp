// What a search makes of trials that crash, throw or report nonsense.
#include <cmath>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using Failures = RunTest;
using tune::trainable;

TEST_F(Failures, ACrashAfterTheLastIterationAddsNoIteration) {
  const auto late = [](Trial& trial) {
    count_up(trial);
    if (trial.attempt() == 0) std::abort();
  };
  const auto trial =
      run(trainable(late), {{"x", tune::fixed(0)}}, {.max_iterations = 3, .max_failures = 1})
          .best();
  EXPECT_EQ(trial.attempts, 2);
  EXPECT_THAT(column_of(trial, "count"), ElementsAre(1, 2, 3));
}

TEST_F(Failures, AFailedOrNotFiniteTrialIsNeverBest) {
  const auto mixed = [](Trial& trial) {
    trial.report({{"loss", trial.param<double>("x") == 0 ? NAN : trial.param<double>("x")}});
    if (trial.id() == 0) throw std::runtime_error("out of patience");
    if (trial.id() == 3) std::_Exit(0);
  };
  const tune::Results results =
      run(trainable(mixed), {{"x", tune::grid({-9, 0, -INFINITY, -8, 5})}}, {.reuse_actors = true});
  EXPECT_EQ(results.best().id, 4);
  EXPECT_THAT(results.trials().at(0).error, HasSubstr("failed: out of patience"));
  EXPECT_THAT(results.trials().at(3).error, HasSubstr("exited with status 0"));
  EXPECT_EQ(nlohmann::json::parse(text_of(results.dir() / "best.json")).at("id"), 4);
}

TEST_F(Failures, WithNoResultBestGivesTheCommonestError) {
  const auto misspell = [](Trial& trial) {
    if (trial.id() == 0) throw std::runtime_error("a rare one");
    return trial.param<double>("rat");
  };
  const tune::Results results =
      run(trainable(misspell), {{"rate", tune::uniform(0, 1)}, {"depth", tune::fixed(2)}},
          {.num_samples = 3});
  EXPECT_THAT(refusal(ErrorCode::not_found, [&] { return results.best(); }),
              AllOf(HasSubstr("3 of 3 trials failed, 2 of them"),
                    HasSubstr("no parameter \"rat\". The space has: depth, rate.")));
  EXPECT_EQ(text_of(results.dir() / "best.json"), "null\n");
}

TEST_F(Failures, ATrialThatNeverReportsTheMetricSaysWhatItDidReport) {
  const auto other = [](Trial& /*trial*/) { return tune::Metrics{{"acc", 1}}; };
  const tune::TrialResult trial = run(trainable(other), {}, {.max_failures = 3}).trials().at(0);
  EXPECT_EQ(trial.attempts, 1);
  EXPECT_THAT(trial.error, HasSubstr("without reporting \"loss\". It reported: acc."));
}

TEST_F(Failures, StrayBytesBreakNoFile) {
  const auto garble = [](Trial& trial) {
    trial.report({{"loss", 1}, {"m\xff", 2}});
    if (trial.id() == 1) throw std::runtime_error("bad, \"\xfe\"");
  };
  const tune::Results results =
      run(trainable(garble), {{"word", tune::grid({"=\xff", "b"})}}, {.max_concurrent_trials = 1});
  const tune::TrialResult best = results.best();
  EXPECT_EQ(best.params.get<std::string>("word"), "=\xff");
  EXPECT_THAT(column_of(best, "m\uFFFD"), ElementsAre(2));
  EXPECT_EQ(text_of(best.dir / "params.json"), "{\"word\":\"=\uFFFD\"}\n");
  EXPECT_THAT(lines_of(results.dir() / "trials.csv"),
              ElementsAre("trial_id,trial_state,training_iteration,loss,m\uFFFD,config/word,"
                          "trial_attempts,trial_node,trial_cloned_from,trial_code,trial_error,"
                          "trial_cut_short,trial_ranked",
                          HasSubstr("0,completed,1,1,2,'=\uFFFD,1,"),
                          HasSubstr("failed: bad, \"\"\uFFFD\"\"\"")));
}

}  // namespace
}  // namespace tuned::testing
