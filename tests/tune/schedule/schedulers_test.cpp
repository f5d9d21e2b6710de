// What holds for every scheduler, through the real decisions of an experiment.
#include <tuned/tune/schedulers.hpp>

#include "tests/tune/experiment/simulation.hpp"
#include "tune/experiment/stop_rules.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::HasSubstr;

struct Named {
  const char* name;
  MakeScheduler make;
};

class EveryScheduler : public ::testing::TestWithParam<Named> {
 protected:
  static Simulation::Plan plan(unsigned seed) {
    return {.seed = seed,
            .scheduler = GetParam().make,
            .setup = {.space = {{"x", uniform(0, 1)}},
                      .num_trials = 12,
                      .max_iterations = 9,
                      .max_concurrent_trials = 3}};
  }
};

INSTANTIATE_TEST_SUITE_P(
    All, EveryScheduler,
    ::testing::Values(Named{"asha", asha()}, Named{"pausing_asha", asha({.pause = true})},
                      Named{"hyperband", hyperband()}, Named{"median_rule", median_rule()},
                      Named{"automatic", auto_schedule()}, Named{"pbt", pbt({.interval = 3})},
                      Named{"pbt_under_stop_rules",
                            with_stop_rules({.target = -9, .plateau_iterations = 4},
                                            pbt({.interval = 2}))}),
    [](const auto& each) { return each.param.name; });

/// The curves never cross, and the first trial's is the best.
double by_id(int id, const Params& /*params*/, int iteration) {
  return id * 7 % 13 + (id > 12 ? 1 : 0) + 1.0 / iteration;
}

std::vector<std::pair<TrialState, int>> ends_of(const std::vector<TrialResult>& trials) {
  std::vector<std::pair<TrialState, int>> ends;
  ends.reserve(trials.size());
  for (const TrialResult& trial : trials) ends.emplace_back(trial.state, trial.iteration);
  return ends;
}

TEST_P(EveryScheduler, TakesTheBestTrialToTheEndAndStopsSomeOthersWhateverCrashes) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    Simulation::Plan each = plan(seed);
    each.value = by_id;
    const auto trials = Simulation(each).run();
    EXPECT_EQ(trials.at(0).state, TrialState::completed) << seed;
    EXPECT_GE(std::ranges::count(trials, TrialState::stopped, &TrialResult::state), 3) << seed;
    for (const TrialResult& trial : trials) {
      ASSERT_TRUE(trial.state == TrialState::stopped || trial.iteration == 9) << seed;
    }
    EXPECT_EQ(std::ranges::count(trials, std::optional<int>(), &TrialResult::cloned_from), 12)
        << seed;
  }
}

TEST_P(EveryScheduler, DecidesAlikeForAHighestValueAsForALowest) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    Simulation::Plan lowest = plan(seed);
    lowest.value = by_id;
    Simulation::Plan highest = plan(seed);
    highest.setup.mode = Mode::max;
    highest.value = [](int id, const Params& params, int at) {
      return -by_id(id, params, at) - 99;
    };
    EXPECT_EQ(ends_of(Simulation(lowest).run()), ends_of(Simulation(highest).run())) << seed;
  }
}

TEST_P(EveryScheduler, StopsATrialWhoseValueIsNotFinite) {
  for (const double bad : {NAN, INFINITY, -INFINITY}) {
    Simulation::Plan each = plan(1);
    each.value = [bad](int id, const Params& params, int at) {
      return id % 3 == 1 && id < 12 ? bad : by_id(id, params, at);
    };
    for (const TrialResult& trial : Simulation(each).run()) {
      if (trial.id % 3 != 1 || trial.id >= 12) continue;
      EXPECT_EQ(trial.state, TrialState::stopped) << trial.id;
      EXPECT_LE(trial.iteration, 3);
    }
  }
}

TEST_P(EveryScheduler, EndsWithAnyNumberOfTrialsAlsoWhereTheyFailForGood) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Simulation::Plan each = plan(seed);
    each.setup.num_trials = 1 + static_cast<int>(seed % 20);
    each.max_failures = 0;
    for (const TrialResult& trial : Simulation(each).run())
      EXPECT_TRUE(is_finished(trial.state)) << seed;
  }
}

TEST_P(EveryScheduler, GoesOnFromItsRecordHoweverOftenItIsInterrupted) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    Simulation::Plan each = plan(seed);
    each.value = by_id;
    each.saves_when_told = seed % 2 == 0;
    Simulation::Record record;
    std::vector<TrialResult> before;
    for (int round = 0; round < 6; ++round) {
      Simulation part(each, record);
      before = part.run(10 + 2 * seed);
      record = part.record();
      ++each.seed;
    }
    const auto trials = Simulation(each, record).run();
    if (trials.size() > 12) {  // A population, which keeps its size.
      EXPECT_EQ(std::ranges::count(trials, TrialState::completed, &TrialResult::state), 12) << seed;
    }
    EXPECT_EQ(trials.at(0).state, TrialState::completed) << seed;
    EXPECT_GE(std::ranges::count(trials, TrialState::stopped, &TrialResult::state), 2) << seed;
    for (const TrialResult& trial : before) {
      const TrialResult& now = trials.at(static_cast<std::size_t>(trial.id));
      EXPECT_EQ(now.params, trial.params);
      EXPECT_TRUE(!is_finished(trial.state) || now.state == trial.state) << seed;
    }
  }
}

TEST(HyperBand, HasTheBracketsOfThePapersTable) {
  const auto trials = Simulation({.scheduler = hyperband(),
                                  .setup = {.num_trials = 49, .max_iterations = 27},
                                  .crashes = false})
                          .run();
  std::map<int, int> ending_at;
  for (const TrialResult& trial : trials) ++ending_at[trial.iteration];
  // Brackets of 27, 12, 6 and 4 trials, whose first rungs are at 1, 3, 9 and 27.
  EXPECT_EQ(ending_at,
            (std::map<int, int>{{1, 18}, {3, 6 + 8}, {9, 2 + 3 + 4}, {27, 1 + 1 + 2 + 4}}));
}

TEST(MedianRule, ComparesATrialsBestWithTheOthersMeans) {
  const auto scheduler = median_rule({.min_iterations = 2})({});
  const auto follow = [&](int id, double first, double second) {
    EXPECT_EQ(scheduler->on_report({id, 1, first}), Decision::proceed);
    return scheduler->on_report({id, 2, second});
  };
  EXPECT_EQ(follow(0, 3, 1), Decision::proceed);
  EXPECT_EQ(follow(1, 5, 3), Decision::proceed);
  EXPECT_EQ(follow(2, 99, 9), Decision::proceed) << "there are too few others";
  EXPECT_EQ(follow(3, 4, 20), Decision::proceed) << "4 is the median of 2, 4 and 54";
  EXPECT_EQ(follow(4, 9, 8.1), Decision::stop) << "it is now 8";
  for (int id = 5; id < 8; ++id)
    EXPECT_EQ(scheduler->on_report({id, 1000 + 11 * id, 0.5}), Decision::proceed);
  EXPECT_EQ(scheduler->on_report({8, 1003, 0.6}), Decision::stop) << "none has reported just there";
}

TEST(Pbt, KeepsItsPopulationAndMovesItTowardsTheBest) {
  Space space{{"x", loguniform(0.01, 100)}, {"width", choice({8, 16, 32})}};
  space.forbid([](const Params& p) { return p.get<double>("x") < 0.02; });
  const auto trials =
      Simulation({.scheduler = pbt({.interval = 2, .frozen = {"width"}}),
                  .setup = {.space = space, .num_trials = 8, .max_iterations = 40},
                  .value = [](int, const Params& p, int) { return p.get<double>("x"); }})
          .run();
  EXPECT_EQ(trials.size(), 8U + 2 * 19);
  std::vector<double> last;
  for (const TrialResult& trial : trials) {
    EXPECT_TRUE(space.contains(trial.params));
    if (trial.state == TrialState::completed) last.push_back(trial.params.get<double>("x"));
    const auto source = static_cast<std::size_t>(trial.cloned_from.value_or(trial.id));
    EXPECT_EQ(trial.params.at("width"), trials.at(source).params.at("width"));
  }
  std::ranges::sort(last);
  ASSERT_EQ(last.size(), 8U);
  EXPECT_LT(last[4], 0.04);
}

TEST(StopRules, EndTheExperimentAtATargetOrAPlateauAndATrialAtItsOwn) {
  const auto run = [](const StopRules& rules, const Simulation::Values& value) {
    return Simulation({.scheduler = with_stop_rules(rules, {}),
                       .setup = {.num_trials = 50, .max_iterations = 9, .max_concurrent_trials = 1},
                       .value = value,
                       .crashes = false})
        .run();
  };
  const auto falling = [](int id, const Params&, int at) { return 100.0 - 10 * id - at; };
  EXPECT_EQ(ends_of(run({.target = 76}, falling)).back(), std::pair(TrialState::stopped, 4));
  EXPECT_EQ(run({.target = 76}, falling).size(), 3U);
  const auto flattening = [](int id, const Params&, int at) { return 1.0 / (id + 1) + 1.0 / at; };
  EXPECT_EQ(run({.plateau_trials = 3, .min_gain = 0.2}, flattening).size(), 4U + 3);
  EXPECT_EQ(run({.plateau_iterations = 2, .min_gain = 0.3}, flattening).at(0).iteration, 4);
}

TEST(StopRules, APlateauWaitsForTheLeadersOfARungAndThenHoldsAlsoInALaterRun) {
  const Simulation::Plan plan{
      .scheduler = with_stop_rules({.plateau_trials = 10}, hyperband()),
      .setup = {.num_trials = 200, .max_iterations = 27, .max_concurrent_trials = 2},
      .value = [](int id, const Params&, int at) { return id + 1.0 / at; }};
  Simulation first(plan);
  const auto trials = first.run();
  EXPECT_EQ(trials.at(0).state, TrialState::completed);
  EXPECT_LT(trials.size(), 100U);
  EXPECT_EQ(Simulation(plan, first.record()).run().size(), trials.size());
}

TEST(Schedulers, RefuseOptionsThatMakeNoSense) {
  for (const MakeScheduler& make :
       {hyperband({.min_iterations = 10}), hyperband({.reduction_factor = 1}),
        median_rule({.min_trials = 0}), pbt({.interval = 0}), pbt({.quantile = 0.6}),
        pbt({.frozen = {"absent"}})}) {
    testing::refusal(ErrorCode::invalid_argument, [&] { return make({.max_iterations = 9}); });
  }
  EXPECT_THAT(testing::refusal(ErrorCode::invalid_argument, [] { return hyperband()({}); }),
              HasSubstr("max_iterations"));
}

}  // namespace
}  // namespace tuned::tune::detail
