// Slips in a trainable function give the right winner with its model, or no winner.
#include <unistd.h>

#include <thread>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;
using Functions = RunTest;
using ::testing::ThrowsMessage;
using tune::trainable;

const tune::Space two{{"x", tune::grid({2.5, 1.5})}};

void save_nothing(const fs::path& /*to*/) {}

TEST_F(Functions, AReturnedStatusIsNotTakenForTheMetric) {
  const auto train = [](Trial& trial, double status) {
    for (int round = 0; round < 3; ++round) trial.report({{"loss", 0.25}});
    return status;
  };
  for (const double status : {0.0, 1.0, -1.0, 3.0}) {
    EXPECT_THAT([&] { run(trainable(train, status), {}, {}); },
                ThrowsMessage<Error>(AllOf(HasSubstr("As 0.25,"), HasSubstr("two ways"))));
  }
  for (const double value : {0.25, 0.9, 1e9})
    EXPECT_EQ(run(trainable(train, value), {}, {}).best().metrics.at("loss"), value);
  const auto means_it = [](Trial& trial) {
    trial.report({{"loss", 0.25}});
    return tune::Metrics{{"loss", 0}};
  };
  EXPECT_EQ(run(trainable(means_it), {}, {}).best().metrics.at("loss"), 0);
}

TEST_F(Functions, AReturnedBestValueStaysWithItsIteration) {
  const auto train = [](Trial& trial) {
    for (const double loss : {0.3, 0.1, 0.2}) trial.report({{"loss", loss}}, save_nothing);
    return 0.1;
  };
  EXPECT_THAT(column_of(run(trainable(train), {}, {}).best(), "loss"), ElementsAre(0.3, 0.1, 0.2));
  EXPECT_EQ(run(trainable(train), {}, {.score = tune::Score::best}).best().iteration, 2);
}

TEST_F(Functions, ARunSaysThatAModelMayBeOfARoundWithoutTheMetric) {
  const auto train = [](Trial& trial) {
    trial.report({{"loss", 1}});
    write_text("model", "2");
    trial.report({{"train", 1}});
  };
  EXPECT_THAT(run(trainable(train), {}, {}).note(), HasSubstr("model, that is of iteration 2"));
}

TEST_F(Functions, ALoopThatIgnoresItsEndSaysThatItSavedNothing) {
  const auto train = [](Trial& trial) {
    for (int round = 0; round < 5; ++round) {
      write_text("train.log", std::to_string(round));
      trial.report({{"loss", 1}});
    }
    write_text("model", "5");
  };
  EXPECT_THAT(run(trainable(train), {}, {.max_iterations = 3}).note(), HasSubstr("saved nothing"));
  const tune::Results whole = run(trainable(train), {}, {.max_iterations = 5});
  EXPECT_EQ(whole.note(), "");
  EXPECT_EQ(text_of(whole.best().dir / "model"), "5");
}

TEST_F(Functions, ALoopThatIgnoresItsEndNeverWinsWithALaterModel) {
  const auto train = [](Trial& trial, bool saves_first) {
    for (std::string model = "x";; model += 'x') {
      std::this_thread::sleep_for(400ms);
      if (saves_first) write_text("model", model);
      trial.report({{"loss", 1}});
      if (!saves_first) write_text("model", model);
    }
  };
  EXPECT_THAT([&] { run(trainable(train, true), {}, {.max_iterations = 2}); },
              ThrowsMessage<Error>(HasSubstr("model may be of that round")));
  const tune::Results results = run(trainable(train, false), {}, {.max_iterations = 2});
  EXPECT_EQ(text_of(results.best().dir / "model"), "xx");
}

TEST_F(Functions, OneThatNeverLoadsItsCheckpointCountsFromItsFirstRound) {
  const auto train = [](Trial& trial) {
    const auto save = [](const fs::path& to) { write_text(to / "w", ""); };
    int rounds = 0;
    do {
      if (rounds > 0 && trial.iteration() != rounds) throw std::logic_error("miscounted");
      write_text("model", std::to_string(++rounds));
    } while (trial.report({{"loss", just_x(trial) / rounds}, {"rounds", rounds}}, save));
  };
  const tune::TrialResult best =
      run(trainable(train), two, {.max_iterations = 9, .scheduler = tune::hyperband()}).best();
  EXPECT_GT(best.attempts, 1);
  EXPECT_THAT(column_of(best, "rounds"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
  EXPECT_EQ(text_of(best.dir / "model"), "9");
}

TEST_F(Functions, AModelOfARoundAfterARestartAtTheEndIsInDoubt) {
  const auto train = [](Trial& trial, bool tests_first) {
    int rounds = trial.iteration();
    while (!tests_first || rounds < 3) {
      ++rounds;
      if (!trial.report({{"loss", 1}}, save_nothing)) break;
    }
    if (trial.attempt() == 0) std::_Exit(1);
    write_text("model", std::to_string(rounds));
  };
  const tune::Options options{.max_iterations = 3, .max_failures = 1};
  const tune::Results results = run(trainable(train, false), {}, options);
  EXPECT_THAT([&] { std::ignore = results.best(); },
              ThrowsMessage<Error>(HasSubstr("model may be of that round")));
  EXPECT_EQ(text_of(run(trainable(train, true), {}, options).best().dir / "model"), "3");
}

TEST_F(Functions, AWinnerThatDiesInItsExitHandlersIsInDoubt) {
  const auto train = [](Trial& trial, bool hangs) {
    if (just_x(trial) < 2) static_cast<void>(std::atexit(hangs ? +[] { ::pause(); } : std::abort));
    return just_x(trial);
  };
  for (const bool hangs : {false, true}) {
    const tune::Results results =
        run(trainable(train, hangs), two, {.env = {.vars = {{"TUNED_MAX_WRAP_UP_S", "1"}}}});
    EXPECT_THAT([&] { std::ignore = results.best(); },
                ThrowsMessage<Error>(HasSubstr("its exit handlers")));
    EXPECT_FALSE(fs::exists(results.trials().at(0).dir / "tuned_doubt.txt"));
  }
}

TEST_F(Functions, ACloneThatRestoresItsSourcesParameterStopsTheSearch) {
  const auto train = [](Trial& trial, bool restores_rate) {
    auto rate = trial.param<double>("rate");
    if (const auto from = trial.checkpoint(); from && restores_rate)
      rate = std::stod(text_of(*from / "rate"));
    const auto save = [&](const fs::path& to) { write_text(to / "rate", std::to_string(rate)); };
    while (trial.report({{"loss", rate}, {"rate", rate}}, save)) continue;
  };
  const auto search = [&](bool restores_rate) {
    return run(trainable(train, restores_rate), {{"rate", tune::loguniform(0.01, 1)}},
               {.num_samples = 4,
                .max_iterations = 6,
                .seed = 1,
                .scheduler = tune::pbt({.interval = 2, .resample = 0})});
  };
  EXPECT_THAT([&] { search(true); }, ThrowsMessage<Error>(HasSubstr("reports its source's")));
  EXPECT_GT(search(false).trials().size(), 4U);
}

TEST_F(Functions, TheScoredIterationIsTheLastThatHasTheMetric) {
  const auto train = [](Trial& trial) {
    for (int round = 1; round <= 5; ++round) {
      tune::Metrics metrics{{"round", round}};
      if (round % 2 == 0) metrics["loss"] = 1.0 / round;
      trial.report(metrics,
                   [&](const fs::path& to) { write_text(to / "w", std::to_string(round)); });
    }
    return tune::Metrics{{"test", 7}};
  };
  const tune::TrialResult best = run(trainable(train), {}, {}).best();
  EXPECT_EQ(best.iteration, 4);
  EXPECT_EQ(best.metrics, (tune::Metrics{{"loss", 0.25}, {"round", 4}, {"test", 7}}));
  EXPECT_EQ(text_of(best.checkpoint.value() / "w"), "4");
}

TEST_F(Functions, OneThatIsSavingAtItsEndOutlastsTheBudget) {
  const auto train = [](Trial& trial) {
    while (trial.report({{"loss", 1}})) continue;
    std::this_thread::sleep_for(4s);
    write_text("model", "whole");
  };
  const tune::TrialResult best =
      run(trainable(train), {}, {.max_iterations = 3, .time_budget = 3s}).best();
  EXPECT_EQ(best.state, TrialState::completed);
  EXPECT_EQ(text_of(best.dir / "model"), "whole");
}

}  // namespace
}  // namespace tuned::testing
