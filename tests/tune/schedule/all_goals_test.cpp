// Early stopping with several objectives, and with constraints.
#include <tuned/tune/schedulers.hpp>

#include "tests/tune/experiment/simulation.hpp"
#include "tune/analysis/front.hpp"
#include "tune/experiment/stop_rules.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr int num_settings = 30;

/// Every fifth trial is on the front, which is a straight line. The others lie well behind it.
double size_of(int id) { return id * 7 % num_settings; }
double loss_of(int id, const Params& /*params*/, int iteration) {
  return (id % 5 == 0 ? 30 : 50) - size_of(id) + 1.0 / iteration;
}

Simulation::Plan plan_with(const MakeScheduler& scheduler, unsigned seed) {
  return {.seed = seed,
          .scheduler = scheduler,
          .setup = {.space = {{"x", uniform(0, 1)}},
                    .num_trials = num_settings,
                    .max_iterations = 9,
                    .max_concurrent_trials = 3,
                    .objectives = {{"loss"}, {"size"}}},
          .value = loss_of,
          .other_metrics = [](int id) {
            return Metrics{{"size", size_of(id)}};
          }};
}

std::vector<int> front_ids(const std::vector<TrialResult>& trials, const Setup& setup) {
  std::vector<int> ids;
  for (const TrialResult& trial : front_of(trials, setup)) ids.push_back(trial.id);
  return ids;
}

std::vector<MakeScheduler> judges() {
  return {asha(), asha({.pause = true}), hyperband(), median_rule()};
}

TEST(AllGoals, TheWholeFrontRunsToItsEndAndOthersAreStoppedAlsoAcrossACrash) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    const Simulation::Plan plan = plan_with(judges()[seed % 4], seed);
    Simulation first(plan);
    first.run(seed * 12);
    const auto trials = Simulation(plan, first.record()).run();
    EXPECT_THAT(front_ids(trials, plan.setup), ElementsAre(25, 20, 15, 10, 5, 0)) << seed;
    EXPECT_GE(std::ranges::count(trials, true, &TrialResult::cut_short), 5) << seed;
  }
}

TEST(AllGoals, TrialsThatBreakAConstraintDoNotStopTheBestThatMeetsIt) {
  for (unsigned seed = 0; seed < 16; ++seed) {
    Simulation::Plan plan = plan_with(judges()[seed % 4], seed);
    plan.setup.objectives = {};
    plan.setup.constraints = {{"size", Relation::below, 3}};
    plan.value = [](int id, const Params& /*params*/, int /*iteration*/) { return -size_of(id); };
    const auto trials = Simulation(plan).run();
    EXPECT_THAT(front_ids(trials, plan.setup), ElementsAre(26)) << seed;
    EXPECT_EQ(trials[26].state, TrialState::completed) << seed;
    EXPECT_GE(std::ranges::count(trials, true, &TrialResult::cut_short), 5) << seed;
  }
}

TEST(AllGoals, ATrialThatExtendsTheFrontIsAGain) {
  Simulation::Plan plan = plan_with(with_stop_rules({.plateau_trials = 3}, {}), 0);
  plan.setup.max_concurrent_trials = 1;
  plan.value = [](int id, const Params& /*params*/, int /*iteration*/) { return id; };
  plan.other_metrics = [](int id) { return Metrics{{"size", std::max(9 - id, 0)}}; };
  EXPECT_EQ(std::ranges::count(Simulation(plan).run(), TrialState::completed, &TrialResult::state),
            13);
}

TEST(AllGoals, PopulationBasedTrainingRefusesSeveralObjectives) {
  EXPECT_THAT(
      testing::refusal(ErrorCode::invalid_argument, [] { return pbt()(plan_with({}, 0).setup); }),
      HasSubstr("2 objectives. Use asha"));
}

}  // namespace
}  // namespace tuned::tune::detail
