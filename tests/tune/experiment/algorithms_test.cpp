// The searchers, schedulers and stop rules that come with tuned, with real trials.
#include <cmath>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using tune::trainable;
using Algorithms = RunTest;

TEST_F(Algorithms, TheDefaultSearcherLearnsAlsoFromAnEarlierRun) {
  const auto bowl = [](Trial& trial) { return std::pow(trial.param<double>("x") - 3, 2); };
  const tune::Space space{{"x", tune::uniform(-10, 10)}};
  const auto search = [&](const char* name, int trials) {
    return run(trainable(bowl), space,
               {.name = name,
                .num_samples = trials,
                .max_concurrent_trials = 1,
                .reuse_actors = true,
                .seed = 1});
  };
  EXPECT_EQ(each(search("a", 14), &tune::TrialResult::params),
            each(search("b", 14), &tune::TrialResult::params));
  const tune::Results more = search("a", 20);
  EXPECT_TRUE(std::any_of(more.trials().begin() + 14, more.trials().end(),
                          [](const auto& trial) { return trial.metrics.at("loss") < 1e-4; }));
}

TEST_F(Algorithms, ASlowSuggestionHoldsUpNoReport) {
  struct Slow : tune::Searcher {
    explicit Slow(fs::path file) : mark(std::move(file)) {}
    tune::Suggestion suggest(const tune::Request& request) override {
      EXPECT_TRUE(request.trial_id == 0 || eventually([this] { return fs::exists(mark); }));
      return tune::Params();
    }
    fs::path mark;
  };
  const auto work = [](Trial& trial, const fs::path& mark) {
    while (trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "w", ""); })) {
    }
    write_text(mark, "");
  };
  const auto slow = [this](const tune::Setup&) { return std::make_unique<Slow>(marks); };
  EXPECT_THAT(states(run(trainable(work, marks), {},
                         {.num_samples = 2,
                          .max_iterations = 30,
                          .searcher = slow,
                          .scheduler = tune::median_rule()})),
              ElementsAre(TrialState::completed, TrialState::completed));
}

TEST_F(Algorithms, AValueThatIsNotFiniteAtARungIsStoppedAndNeverBest) {
  const auto work = [](Trial& trial) {
    const std::array<double, 3> values{NAN, -INFINITY, 5};
    while (trial.report({{"loss", values.at(static_cast<std::size_t>(trial.id()))}})) {
    }
  };
  const auto results =
      run(trainable(work), {}, {.num_samples = 3, .max_iterations = 9, .scheduler = tune::asha()});
  EXPECT_THAT(states(results),
              ElementsAre(TrialState::stopped, TrialState::stopped, TrialState::completed));
  EXPECT_EQ(results.best().id, 2);
}

TEST_F(Algorithms, ACloneKeepsItsCheckpointThoughItsSourceMovesOnAndKeepsOne) {
  const tune::Space space{{"x", tune::uniform(1, 9)}};
  const tune::Options options{.name = "x",
                              .num_samples = 4,
                              .max_concurrent_trials = 1,
                              .max_iterations = 6,
                              .scheduler = tune::pbt({.interval = 2})};
  const tune::Results results = run(trainable(count_up), space, options);
  ASSERT_EQ(results.trials().size(), 6U);
  EXPECT_THAT(column_of(results.trials()[5], "count"), ElementsAre(4, 5, 6));
  EXPECT_EQ(column_of(results.trials()[4], "count").front(), 2);
  EXPECT_EQ(std::ranges::count(states(results), TrialState::completed), 4);
  for (const tune::TrialResult& trial : results.trials()) {
    EXPECT_EQ(trial.cloned_from.has_value(), trial.id >= 4);
    EXPECT_EQ(column_of(trial, "count"), column_of(trial, "training_iteration"));
    EXPECT_EQ(names_in(trial.dir, "checkpoint").size(), 1U);
  }
  EXPECT_EQ(each(run(trainable(count_up), space, options), &tune::TrialResult::cloned_from),
            each(results, &tune::TrialResult::cloned_from));
}

TEST_F(Algorithms, PopulationBasedTrainingSaysThatItNeedsCheckpoints) {
  const auto work = [](Trial& trial) {
    while (trial.report({{"loss", trial.id()}})) {
    }
  };
  const auto results =
      run(trainable(work), {}, {.num_samples = 2, .max_iterations = 6, .scheduler = tune::pbt()});
  EXPECT_THAT(results.note(),
              HasSubstr("trial 0 had no checkpoint to clone, so trial 2 began afresh"));
  EXPECT_THAT(column_of(results.trials().at(2), "training_iteration"),
              ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST_F(Algorithms, ATargetEndsTheExperimentAlsoWhenItIsRunAgain) {
  const auto work = [](Trial& trial) {
    if (trial.id() != 1) return 10 - trial.id();
    trial.report({{"loss", 0}});
    throw std::runtime_error("what it reported does not count");
  };
  for (int round = 0; round < 2; ++round) {
    const auto results =
        run(trainable(work), {},
            {.name = "x", .num_samples = 50, .max_concurrent_trials = 1, .stop = {.target = 7}});
    EXPECT_THAT(states(results), ElementsAre(TrialState::completed, TrialState::failed,
                                             TrialState::completed, TrialState::completed));
    EXPECT_EQ(results.note(), "trial 3 has reached the target of 7.");
  }
}

TEST_F(Algorithms, ARunInWhichAllFailsAlikeStopsEarly) {
  const auto work = [](Trial& trial) -> double {
    throw std::runtime_error("no data " + std::to_string(trial.id()));
  };
  const auto results = run(trainable(work), {{"x", tune::uniform(0, 1)}},
                           {.num_samples = 1000, .max_concurrent_trials = 2});
  EXPECT_LT(results.trials().size(), 30U);
  EXPECT_THAT(results.note(), HasSubstr("all failed in the same way"));
  EXPECT_THAT(refusal(ErrorCode::not_found, [&] { return results.best(); }),
              HasSubstr("no data 0"));
}

TEST_F(Algorithms, ATrialThatHangsIsEndedAtItsTimeout) {
  const auto work = [](Trial& /*trial*/) { return ::pause(); };
  const auto trial =
      run(trainable(work), {}, {.max_failures = 3, .trial_timeout = std::chrono::milliseconds(50)})
          .trials()
          .at(0);
  EXPECT_THAT(trial.error, HasSubstr("was ended at its trial_timeout of 0.05 s"));
  EXPECT_EQ(trial.attempts, 1);
}

TEST_F(Algorithms, AMetricThatAppearsLateAndAParameterThatDoesNotApplyHaveColumns) {
  const auto work = [](Trial& trial) {
    for (int at = 1; at <= 6; ++at) {
      trial.report(at == 5 && trial.id() == 1 ? tune::Metrics{{"loss", 1}, {"late", 7}}
                                              : tune::Metrics{{"loss", 1}});
    }
  };
  const auto results =
      run(trainable(work), {{"a", tune::fixed(9).when("b", 2)}, {"b", tune::grid({1, 2})}}, {});
  const auto start = [](const std::string& text) { return ::testing::StartsWith(text); };
  EXPECT_THAT(
      lines_of(results.dir() / "trials.csv"),
      ElementsAre(start("trial_id,trial_state,training_iteration,late,loss,config/a,config/b,"),
                  start("0,completed,6,,1,,1,"), start("1,completed,6,7,1,9,2,")));
  const auto rows = lines_of(results.trials()[1].dir / "progress.csv");
  EXPECT_THAT(rows.at(0), start("late,loss,"));
  EXPECT_THAT(rows.at(5), start("7,1,5,"));
}

}  // namespace
}  // namespace tuned::testing
