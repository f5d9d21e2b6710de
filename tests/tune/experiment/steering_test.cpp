#include <csignal>

#include "tests/support/test_cluster.hpp"
#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using Steering = RunTest;
using Continuing = RunTest;
using tune::Decision;
using tune::Order;
using tune::trainable;

const tune::Space unit_x{{"x", tune::uniform(0, 1)}};

template <class T, class... Args>
auto making(Args... args) {
  return [=](const tune::Setup& /*setup*/) { return std::make_unique<T>(args...); };
}

/// Halves the last result, so it has to wait for each one.
class Halving : public tune::Searcher {
 public:
  tune::Suggestion suggest(const tune::Request& /*request*/) override {
    if (is_pending_) return tune::Suggestion::not_yet();
    if (last_ < 0.2) return tune::Suggestion::exhausted();
    return tune::Params{{"x", last_ / 2}};
  }
  void on_start(int /*trial_id*/, const tune::Params& /*params*/) override { is_pending_ = true; }
  void on_end(const tune::TrialResult& trial) override {
    is_pending_ = false;
    last_ = trial.metrics.at("loss");
  }

 private:
  bool is_pending_ = false;
  double last_ = 2;
};

/// Decides by a function, and keeps the iterations that it saw.
class Scripted : public tune::Scheduler {
 public:
  Scripted(std::function<Decision(const tune::Report&)> decide, std::vector<int>* seen)
      : decide_(std::move(decide)), seen_(seen) {}
  Decision on_report(const tune::Report& report) override {
    seen_->push_back(report.iteration);
    return decide_(report);
  }

 private:
  std::function<Decision(const tune::Report&)> decide_;
  std::vector<int>* seen_;
};

/// Ends the experiment at trial 0's first report, and makes no trial wait.
class Impatient : public tune::Scheduler {
 public:
  Decision on_report(const tune::Report& report) override {
    has_seen_enough_ = has_seen_enough_ || report.trial_id == 0;
    return Decision::proceed;
  }
  [[nodiscard]] std::optional<int> next_decision(int /*trial_id*/, int /*done*/) const override {
    return std::nullopt;
  }
  std::optional<Order> next_order(const tune::Outlook& /*outlook*/) override {
    return has_seen_enough_ ? std::optional(Order::end_experiment("enough")) : std::nullopt;
  }

 private:
  bool has_seen_enough_ = false;
};

Decision pause_at_odd(const tune::Report& report) {
  return report.iteration % 2 == 1 ? Decision::pause : Decision::proceed;
}

Decision throw_at_third(const tune::Report& report) {
  if (report.iteration == 3) throw std::domain_error("the scheduler's own");
  return Decision::proceed;
}

Decision always_proceed(const tune::Report& /*report*/) { return Decision::proceed; }

TEST_F(Steering, AUsersSearcherMayWaitForResultsAndRunOut) {
  const auto results =
      run(trainable(just_x), unit_x, {.num_samples = 99, .searcher = making<Halving>()});
  ASSERT_EQ(results.trials().size(), 4U);
  EXPECT_EQ(results.best().metrics.at("loss"), 0.125);
  EXPECT_THAT(results.note(), HasSubstr("no more to suggest"));
}

TEST_F(Steering, AshaStopsTheWorseTrialsAtTheFirstRungWithACheckpoint) {
  const tune::Results results = run(trainable(count_up), {{"x", tune::grid({2, 3, 1, 4})}},
                                    {.max_concurrent_trials = 1,
                                     .max_iterations = 9,
                                     .scheduler = tune::asha({.min_iterations = 2}),
                                     .checkpoint_every = 0});
  EXPECT_THAT(each(results, &tune::TrialResult::iteration), ElementsAre(9, 2, 9, 2));
  EXPECT_THAT(states(results), ElementsAre(TrialState::completed, TrialState::stopped,
                                           TrialState::completed, TrialState::stopped));
  EXPECT_EQ(text_of(results.trials().at(1).checkpoint.value() / "count"), "2");
}

TEST_F(Steering, AshaWithPausesTakesOnlyTheBestToTheEnd) {
  const tune::Results results = run(
      trainable(count_up), {{"x", tune::grid({5, 1, 3, 4, 2, 6})}},
      {.max_concurrent_trials = 1, .max_iterations = 9, .scheduler = tune::asha({.pause = true})});
  EXPECT_THAT(each(results, &tune::TrialResult::iteration), ElementsAre(1, 9, 1, 1, 3, 1));
  EXPECT_THAT(column_of(results.best(), "count"), ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST_F(Steering, APausedTrialGoesOnWithOrWithoutACheckpointAndIsSeenOnce) {
  const auto forgetful = [](Trial& trial) {
    for (int count = 1; trial.report({{"loss", 1}, {"count", count}});) ++count;
  };
  for (const tune::Trainable& each : {trainable(count_up), trainable(forgetful)}) {
    std::vector<int> seen;
    const auto trial = run(each, unit_x,
                           {.max_iterations = 5,
                            .scheduler = making<Scripted>(&pause_at_odd, &seen),
                            .checkpoint_every = 4})
                           .best();
    EXPECT_EQ(trial.state, TrialState::completed);
    EXPECT_EQ(trial.attempts, 3);
    EXPECT_THAT(column_of(trial, "count"), ElementsAre(1, 2, 3, 4, 5));
    EXPECT_THAT(seen, ElementsAre(1, 2, 3, 4, 5));
  }
}

TEST_F(Steering, ASchedulerCanEndTheWholeExperiment) {
  const auto results =
      run(trainable(count_up), unit_x,
          {.num_samples = 9999, .scheduler = making<Impatient>(), .checkpoint_every = 0});
  EXPECT_THAT(states(results), Each(TrialState::stopped));
  EXPECT_LT(results.trials().size(), 9999U);
  EXPECT_EQ(results.note(), "enough");
}

TEST_F(Steering, WhatAHookThrowsEndsTheTrialsAndIsThrownAgain) {
  const auto first_only = [](Trial& trial) {
    while (trial.id() > 0) ::pause();
    return 0;
  };
  const auto hook = [](const tune::TrialResult& /*trial*/) {
    throw std::domain_error("no upload");
  };
  EXPECT_THROW(run(trainable(first_only), {}, {.num_samples = 9, .after_sync = hook}),
               std::domain_error);
  EXPECT_TRUE(cluster.groups().empty());
}

TEST_F(Continuing, AnInterruptedTrialGoesOnFromItsCheckpointAfterAReplay) {
  std::vector<int> seen;
  tune::Options options{
      .name = "a", .max_iterations = 5, .scheduler = making<Scripted>(&throw_at_third, &seen)};
  EXPECT_THROW(run(trainable(count_up), unit_x, options), std::domain_error);
  EXPECT_THAT(text_of(storage / "a/trials.csv"), HasSubstr("0,pending"));

  fs::rename(storage / "a", storage / "moved");
  seen.clear();
  options.name = "moved";
  options.scheduler = making<Scripted>(&always_proceed, &seen);
  const tune::TrialResult trial = run(trainable(count_up), unit_x, options).best();
  EXPECT_EQ(trial.attempts, 2);
  EXPECT_THAT(seen, ElementsAre(1, 2, 3, 4, 5));
  EXPECT_THAT(column_of(trial, "count"), ElementsAre(1, 2, 3, 4, 5));
}

TEST_F(Continuing, MoreSamplesExtendASearchAsIfItHadNeverEnded) {
  int ran = 0;
  tune::Options options{.name = "a",
                        .num_samples = 3,
                        .seed = 1,
                        .searcher = tune::sobol(),
                        .after_sync = [&](auto&) { ++ran; }};
  run(trainable(just_x), unit_x, options);
  options.seed.reset();
  EXPECT_EQ(run(trainable(just_x), unit_x, options).trials().size(), 3U);
  options.num_samples = 5;
  const tune::Results extended = run(trainable(just_x), unit_x, options);
  EXPECT_EQ(ran, 5);
  EXPECT_EQ(
      each(extended, &tune::TrialResult::metrics),
      each(run(trainable(just_x), unit_x, {.num_samples = 5, .seed = 1, .searcher = tune::sobol()}),
           &tune::TrialResult::metrics));
  EXPECT_EQ(lines_of(extended.dir() / "trials.csv").size(), 6U);
}

TEST_F(Continuing, TheHookRunsForEveryTrialThatItHasNotFinishedWith) {
  std::vector<int> synced;
  bool is_broken = true;
  const auto upload = [&](const tune::TrialResult& trial) {
    if (trial.id == 2 && is_broken) throw std::domain_error("no network");
    synced.push_back(trial.id);
  };
  const tune::Options options{
      .name = "a", .num_samples = 6, .max_concurrent_trials = 1, .after_sync = upload};
  EXPECT_THROW(run(trainable(just_x), unit_x, options), std::domain_error);
  is_broken = false;
  run(trainable(just_x), unit_x, options);
  EXPECT_THAT(synced, ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST_F(Continuing, ASearcherLearnsFromTheEarlierRun) {
  tune::Options options{.name = "a", .num_samples = 2, .searcher = making<Halving>()};
  run(trainable(just_x), unit_x, options);
  options.num_samples = 3;
  EXPECT_EQ(run(trainable(just_x), unit_x, options).best().metrics.at("loss"), 0.25);
}

TEST_F(Continuing, AnotherSearchUnderTheSameNameIsRefusedWithTheDifference) {
  const auto scaled = [](Trial& trial, int scale) { return just_x(trial) * scale; };
  run(trainable(scaled, 1), unit_x, {.name = "a"});
  const std::string before = text_of(storage / "a/experiment.db");
  const auto fault = [&](int scale, const tune::Space& space, tune::Options options) {
    options.name = "a";
    return refusal(ErrorCode::invalid_argument,
                   [&] { run(trainable(scaled, scale), space, options); });
  };
  EXPECT_THAT(fault(1, unit_x, {.metric = "cost", .mode = tune::Mode::min}),
              HasSubstr("its metric was loss, and is now cost"));
  EXPECT_THAT(fault(1, unit_x, {.mode = tune::Mode::max}), HasSubstr("its mode was min"));
  EXPECT_THAT(fault(1, {}, {}), HasSubstr("space.x is gone"));
  EXPECT_THAT(fault(1, tune::Space(unit_x).add("y", tune::fixed(1)), {}),
              HasSubstr("space.y was absent"));
  EXPECT_THAT(fault(2, unit_x, {}), HasSubstr("value 1 of its shared data"));
  EXPECT_EQ(text_of(storage / "a/experiment.db"), before);
}

TEST_F(Continuing, ALiveExperimentOrAFolderOfOtherFilesIsNotTaken) {
  write_text(storage / "thesis/draft.txt", "mine");
  refusal(ErrorCode::already_exists, [&] { run(trainable(just_x), unit_x, {.name = "thesis"}); });
  EXPECT_THAT(names_in(storage / "thesis"), ElementsAre("draft.txt"));

  const auto outlast = [](Trial& trial, const fs::path& mark) {
    return trial.id() == 0 || eventually([&] { return fs::exists(mark); });
  };
  std::string said;
  const auto intrude = [&](const tune::TrialResult& /*trial*/) {
    if (fs::exists(marks)) return;
    said = refusal(ErrorCode::already_exists, [&] { run(trainable(just_x), {}, {.name = "a"}); });
    write_text(marks, "");
  };
  run(trainable(outlast, marks), {}, {.name = "a", .num_samples = 2, .after_sync = intrude});
  EXPECT_THAT(said, HasSubstr("is running"));
}

TEST(LostNode, ItsTrialGoesOnElsewhereFromItsCheckpointWithNoFailureCounted) {
  TestCluster daemons;
  const TemporaryFolder storage;
  const auto stall = [](Trial& trial, const fs::path& mark) {
    if (trial.attempt() > 0) return count_up(trial);
    trial.report({{"loss", 1}, {"count", 1}},
                 [](const fs::path& to) { write_text(to / "count", "1"); });
    write_text(mark / "dir", trial.dir());
    fs::rename(mark / "dir", mark / "stalled");
    while (true) ::pause();
  };
  const std::jthread saboteur([&] {
    ASSERT_TRUE(eventually([&] { return fs::exists(storage / "stalled"); }));
    const bool is_on_a = text_of(storage / "stalled").starts_with(daemons.state("a").native());
    daemons.daemon(is_on_a ? "a" : "b").signal(SIGKILL);
  });
  const tune::TrialResult trial =
      tune::run(connect(daemons.ticket()), trainable(stall, storage.path()), unit_x,
                {.name = "a", .storage = storage.path(), .max_iterations = 3, .quiet = true})
          .best();
  EXPECT_EQ(trial.attempts, 2);
  EXPECT_THAT(column_of(trial, "count"), ElementsAre(1, 2, 3));
}

TEST(LostNode, ATrialThatIsStoppedWhileItWaitsForAnotherHasItsFilesInDoubt) {
  TestCluster daemons;
  const TemporaryFolder storage;
  const auto stall = [](Trial& trial, const fs::path& mark) {
    trial.report({{"loss", 1}}, [](const fs::path& to) { write_text(to / "w", ""); });
    write_text(mark / "stalled", "");
    while (true) ::pause();
  };
  const std::jthread saboteur([&] {
    ASSERT_TRUE(eventually([&] { return fs::exists(storage / "stalled"); }));
    daemons.daemon("a").signal(SIGKILL);
  });
  const tune::Results results =
      tune::run(connect(daemons.ticket()), trainable(stall, storage.path()), {},
                {.storage = storage.path(),
                 .placement = {.node = "a"},
                 .quiet = true,
                 .time_budget = std::chrono::seconds(6)});
  EXPECT_THAT([&] { std::ignore = results.best(); },
              ::testing::ThrowsMessage<Error>(HasSubstr("lost what it wrote")));
}

}  // namespace
}  // namespace tuned::testing
