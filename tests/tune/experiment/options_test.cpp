#include <unistd.h>

#include <numeric>

#include "tests/tune/experiment/run_test.hpp"

namespace tuned::testing {
namespace {

using Search = RunTest;
using tune::trainable;

const tune::Space unit_x{{"x", tune::uniform(0, 1)}};

double process_id(Trial& /*trial*/) { return ::getpid(); }

std::set<double> losses(const tune::Results& results) {
  std::set<double> values;
  for (const auto& trial : results.trials()) values.insert(trial.metrics.at("loss"));
  return values;
}

struct Assistant {
  [[nodiscard]] int answer() const { return 42; }
  using Methods = tuned::Methods<&Assistant::answer>;
};

TEST_F(Search, FindsTheBestInEitherModeAndLeavesNothingOnTheCluster) {
  const tune::Space space{{"x", tune::grid({2.0, 1.0, 3.0})}};
  const tune::Results lowest = run(trainable(just_x), space, {.num_samples = 2});
  EXPECT_EQ(lowest.trials().size(), 6U);
  EXPECT_THAT(states(lowest), Each(TrialState::completed));
  EXPECT_EQ(lowest.best().id, 1);
  const auto highest = run(trainable(just_x), space, {.metric = "gain", .mode = tune::Mode::max});
  EXPECT_EQ(highest.best().metrics.at("gain"), 3);
  EXPECT_TRUE(cluster.groups().empty());
}

TEST_F(Search, ASeedRepeatsAndNoSeedDoesNot) {
  const auto drawn = [&](std::optional<std::uint64_t> seed) {
    return losses(run(trainable(just_x), unit_x, {.num_samples = 3, .seed = seed}));
  };
  EXPECT_EQ(drawn(5), drawn(5));
  EXPECT_NE(drawn({}), drawn({}));
}

TEST_F(Search, AFiniteSpaceEndsEarlyWithANoteUnlessRepeatsAreAllowed) {
  const tune::Space space{{"x", tune::uniform_int(1, 3)}};
  const tune::Results once = run(trainable(just_x), space, {.num_samples = 5});
  EXPECT_EQ(once.trials().size(), 3U);
  EXPECT_THAT(once.note(), HasSubstr("only 3 points"));
  EXPECT_EQ(
      run(trainable(just_x), space, {.num_samples = 5, .allow_repeats = true}).trials().size(), 5U);
  EXPECT_THAT(losses(run(trainable(just_x), space, {.searcher = tune::grid_search()})),
              ElementsAre(1, 2, 3));
}

TEST_F(Search, EachTrialHasANewProcessUnlessActorsAreReused) {
  EXPECT_EQ(losses(run(trainable(process_id), {}, {.num_samples = 6})).size(), 6U);
  const tune::Options reuse{.num_samples = 6, .max_concurrent_trials = 1, .reuse_actors = true};
  EXPECT_LE(losses(run(trainable(process_id), {}, reuse)).size(), 2U);
}

TEST_F(Search, AsManyTrialsRunAtOnceAsAreAllowedAndNoMore) {
  const auto meet = [](Trial& trial, const fs::path& at) {
    const std::string id = std::to_string(trial.id());
    write_text(at / "here" / id, "");
    write_text(at / "came" / id, "");
    const bool met = eventually([&] { return names_in(at / "came").size() >= 3; });
    const std::size_t present = names_in(at / "here").size();
    fs::remove(at / "here" / id);
    return met ? static_cast<double>(present) : 99;
  };
  const auto results =
      run(trainable(meet, marks), {},
          {.num_samples = 9, .max_concurrent_trials = 3, .resources = {.cpus = 0.1}});
  EXPECT_THAT(losses(results), Each(::testing::Le(3)));
}

TEST_F(Search, ScoreSaysWhichIterationStandsForATrial) {
  const auto dip = [](Trial& trial) {
    for (const double loss : {3.0, 1.0, 2.0, 4.0}) {
      trial.report({{"loss", loss}, {"at " + std::to_string(trial.iteration() + 1), 1}},
                   [&](const fs::path& to) { std::ofstream(to / "loss") << loss; });
    }
  };
  const tune::TrialResult last = run(trainable(dip), {}, {}).best();
  EXPECT_EQ(last.iteration, 4);
  EXPECT_THAT(names_in(last.dir, "checkpoint"), ElementsAre("checkpoint_000004"));
  const tune::TrialResult best = run(trainable(dip), {}, {.score = tune::Score::best}).best();
  EXPECT_EQ(best.iteration, 2);
  EXPECT_EQ(best.metrics, (tune::Metrics{{"at 1", 1}, {"at 2", 1}, {"loss", 1}}));
  EXPECT_EQ(text_of(best.checkpoint.value() / "loss"), "1");
  EXPECT_THAT(names_in(best.dir, "checkpoint"),
              ElementsAre("checkpoint_000002", "checkpoint_000004"));
}

TEST_F(Search, AReturnedValueJoinsTheLastIterationAndKeepsItsCheckpoint) {
  const auto train = [](Trial& trial) {
    for (const double loss : {2.0, 1.0}) trial.report({{"loss", loss}}, [](const fs::path&) {});
    return 3.0;
  };
  const tune::TrialResult last = run(trainable(train), {}, {}).best();
  EXPECT_EQ(last.metrics.at("loss"), 3);
  EXPECT_EQ(last.checkpoint, last.dir / "checkpoint_000002");
  EXPECT_THAT(column_of(last, "loss"), ElementsAre(2, 3));
  EXPECT_EQ(run(trainable(train), {}, {.score = tune::Score::best}).best().iteration, 1);
}

TEST_F(Search, WhatIsReturnedOnTheWayOutAddsMetricsButReplacesNone) {
  const auto train = [](Trial& trial) {
    while (trial.report({{"train", 9}})) {
    }
    return tune::Metrics{{"train", 0}, {"loss", 0.5}};
  };
  const tune::TrialResult trial = run(trainable(train), {}, {.max_iterations = 3}).best();
  EXPECT_EQ(trial.iteration, 3);
  EXPECT_EQ(trial.metrics, (tune::Metrics{{"train", 9}, {"loss", 0.5}}));
}

TEST_F(Search, MaxIterationsEndsATrialThatIgnoresIt) {
  const auto deaf = [](Trial& trial) {
    while (true) trial.report({{"loss", 1}});
  };
  const tune::TrialResult trial = run(trainable(deaf), {}, {.max_iterations = 5000}).best();
  EXPECT_EQ(trial.state, TrialState::completed);
  std::vector<int> all(5000);
  std::iota(all.begin(), all.end(), 1);
  EXPECT_EQ(column_of(trial, "training_iteration"), all);
}

TEST_F(Search, SharedValuesArriveInEachFormAsTheyWereWhenTheyWereGiven) {
  const auto add = [](Trial& /*trial*/, std::span<const int> view, const std::vector<int>& by_ref,
                      const std::string& word, const Actor<Assistant>& assistant) {
    return view.back() + by_ref.at(0) + static_cast<int>(word.size()) +
           assistant.call<&Assistant::answer>().get();
  };
  std::vector<int> numbers(1'000'000, 100);
  const tune::Trainable made =
      trainable(add, numbers, cluster.put(std::vector{1000}), "abc", cluster.spawn<Assistant>({}));
  numbers.back() = 0;
  EXPECT_THAT(losses(run(made, {}, {.num_samples = 3, .reuse_actors = true})), ElementsAre(1145));
}

TEST_F(Search, ATrialGetsItsEnvironmentAndItsFiles) {
  write_text(folder / "data/input.txt", "7");
  const auto read = [](Trial& trial) {
    const bool is_at_home = fs::equivalent(fs::current_path(), trial.dir());
    return is_at_home ? std::stod(std::getenv("SCALE")) * std::stod(text_of("data/input.txt")) : 0;
  };
  const tune::TrialResult trial =
      run(trainable(read), {}, {.env = {.vars = {{"SCALE", "3"}}, .files = {folder / "data"}}})
          .best();
  EXPECT_EQ(trial.metrics.at("loss"), 21);
  EXPECT_FALSE(fs::exists(trial.dir / "data"));
  EXPECT_EQ(text_of(folder / "data/input.txt"), "7");
}

TEST_F(Search, TrialsRunWherePlacementSays) {
  const std::string node = cluster.nodes().back().name;
  EXPECT_THAT(each(run(trainable(just_x), unit_x, {.num_samples = 4, .placement = {.node = node}}),
                   &tune::TrialResult::node),
              Each(node));
  const PlacementGroup group = cluster.reserve({.bundles = {{.cpus = 1}}});
  EXPECT_THAT(
      states(run(trainable(just_x), unit_x, {.num_samples = 3, .placement = {.group = group}})),
      Each(TrialState::completed));
  EXPECT_EQ(cluster.groups().size(), 1U);
}

TEST_F(Search, ATrialsActorsRunInItsFurtherBundles) {
  const auto delegate = [](Trial& /*trial*/) {
    const auto first = connect().spawn<Assistant>({.resources = {.cpus = 0.25}});
    const auto second = connect().spawn<Assistant>({.resources = {.cpus = 0.25}});
    return first.call<&Assistant::answer>().get() + second.call<&Assistant::answer>().get();
  };
  const tune::Results results = run(trainable(delegate), {},
                                    {.num_samples = 5,
                                     .resources = {.cpus = 0.5},
                                     .bundles = {{.cpus = 0.25}, {.cpus = 0.25}},
                                     .strategy = Strategy::strict_pack});
  EXPECT_THAT(losses(results), ElementsAre(84));
  EXPECT_TRUE(cluster.groups().empty());
}

TEST_F(Search, TheTaskOfATrialThatHoldsEveryCpuRunsInItsGroup) {
  const auto delegate = [](Trial& /*trial*/) {
    const auto node = [] { return std::string(std::getenv("TUNED_NODE_NAME")); };
    return connect().submit({}, node).get() == node() ? 7 : 0;
  };
  const Resources all{.cpus = cluster.nodes().back().total.cpus};
  EXPECT_THAT(losses(run(trainable(delegate), {},
                         {.num_samples = 4, .max_concurrent_trials = 1, .resources = all})),
              ElementsAre(7));
}

TEST_F(Search, WhatATrialsGroupHasNoRoomForRunsOutsideIt) {
  const auto delegate = [](Trial& /*trial*/) {
    const Resources half{.cpus = 0.5};
    const auto seven = [] { return 7; };
    const auto actor = connect().spawn<Assistant>({.resources = half});
    return actor.call<&Assistant::answer>().get() +
           connect().submit({.resources = half}, seven).get() +
           connect().submit({.resources = {.cpus = 0, .memory_bytes = 50U << 20U}}, seven).get();
  };
  EXPECT_THAT(losses(run(trainable(delegate), {},
                         {.resources = {.cpus = 0.5, .memory_bytes = 100U << 20U}})),
              ElementsAre(56));
}

TEST_F(Search, SearchesInsideTasksKeepTheirResultsWithTheProgram) {
  const auto search = [] {
    const tune::Options options{.storage = "nested", .num_samples = 3, .quiet = true};
    return tune::run(connect(), trainable(just_x), {{"x", tune::uniform(0, 1)}}, options).best();
  };
  const fs::path former = fs::current_path();
  fs::current_path(folder.path());
  std::vector<Future<tune::TrialResult>> searches(5);
  for (auto& each : searches) each = cluster.submit({}, search);
  for (const auto& each : searches) EXPECT_TRUE(fs::exists(each.get().dir / "result.json"));
  fs::current_path(former);
  EXPECT_EQ(names_in(folder / "nested").size(), 5U);
}

TEST_F(Search, ProgressGoesToStandardErrorUnlessItIsQuiet) {
  ::testing::internal::CaptureStderr();
  run(trainable(just_x), unit_x, {.name = "hushed"});
  tune::run(cluster, trainable(just_x), unit_x, {.name = "loud", .storage = storage});
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              AllOf(HasSubstr("[loud] 1/1 trials"), HasSubstr("[loud] best: trial 0"),
                    ::testing::Not(HasSubstr("hushed"))));
}

TEST_F(Search, BadInputGetsOneErrorAndLeavesNothing) {
  const auto fault = [&](const tune::Options& options, const tune::Space& space = unit_x) {
    return refusal(ErrorCode::invalid_argument, [&] { run(trainable(just_x), space, options); });
  };
  EXPECT_THAT(fault({}, {{"x", tune::uniform(1, 0)}}), HasSubstr("reversed"));
  EXPECT_THAT(fault({.metric = "accuracy"}), HasSubstr("\"accuracy\" needs a mode"));
  EXPECT_THAT(fault({.num_samples = 0}), HasSubstr("num_samples"));
  EXPECT_THAT(fault({.max_concurrent_trials = -1}), HasSubstr("max_concurrent_trials"));
  EXPECT_THAT(fault({.max_iterations = -1}), HasSubstr("max_iterations"));
  EXPECT_THAT(fault({.max_failures = -2}), HasSubstr("max_failures"));
  EXPECT_THAT(fault({.resources = {.gpus = 1}, .env = {.vars = {{"CUDA_VISIBLE_DEVICES", "0"}}}}),
              HasSubstr("each trial gets its own devices"));
  EXPECT_THAT(fault({.checkpoint_every = -1}), HasSubstr("checkpoint_every"));
  EXPECT_THAT(fault({.name = "../up"}), HasSubstr("no slash"));
  EXPECT_THAT(fault({.scheduler = tune::asha({.min_iterations = 0})}), HasSubstr("min_iterations"));
  EXPECT_THAT(fault({.resources = {.cpus = -1}}), HasSubstr("-1"));
  refusal(ErrorCode::invalid_argument, [&] { run({}, {}, {}); });
  refusal(ErrorCode::limit_exceeded, [&] {
    run(trainable(just_x), {{"x", tune::grid({1, 2})}}, {.num_samples = 6'000'000});
  });
  EXPECT_THAT(names_in(folder.path()), ::testing::IsEmpty());
  write_text(folder / "file", "");
  EXPECT_THAT(fault({.storage = folder / "file/below"}), HasSubstr("Set storage to a folder"));
}

TEST_F(Search, ATrialThatNoNodeOfAPrivateClusterCanHoldIsRefusedAtOnce) {
  if (std::getenv("TUNED_CLUSTER") != nullptr) GTEST_SKIP() << "a node may yet join";
  const auto cpus = static_cast<int>(cluster.nodes().at(0).total.cpus.value());
  const auto too_big = [&] { run(trainable(just_x), unit_x, {.resources = {.cpus = 64 * cpus}}); };
  EXPECT_THAT(too_big,
              ::testing::ThrowsMessage<Error>(AllOf(HasSubstr(std::to_string(64 * cpus)),
                                                    HasSubstr(" " + std::to_string(cpus)))));
  EXPECT_FALSE(fs::exists(storage));
}

using ConfirmedRun = RunTest;

TEST_F(ConfirmedRun, ATrainableThatSeedsByItsIdGetsFreshOnes) {
  const auto is_lucky_in_the_search = [](Trial& trial) {
    return trial.id() == 2 ? 0 : trial.param<double>("x");
  };
  const tune::Results results =
      run(tune::trainable(is_lucky_in_the_search), {{"x", tune::grid({1, 2, 5})}},
          {.reuse_actors = true, .baseline = {{"x", 2}}, .confirm = 3});
  EXPECT_EQ(results.trials().size(), 3U);
  EXPECT_EQ(results.best().params.get<int>("x"), 1);
  const tune::Confirmation confirmation = results.confirmation().value();
  EXPECT_EQ(confirmation.trial_id, results.best().id);
  EXPECT_EQ(confirmation.value.mean, 1);
  EXPECT_TRUE(confirmation.shows_a_gain());
}

}  // namespace
}  // namespace tuned::testing
