// Early stopping with several objectives, and with constraints.
#include <tuned/tune/schedulers.hpp>

#include "tests/tune/experiment/simulation.hpp"
#include "tune/analysis/front.hpp"
#include "tune/experiment/stop_rules.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;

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

/// Trial i reports the loss i and `sizes[i]`. Gives what PBT then clones, and what it stops.
std::pair<std::vector<int>, std::vector<int>> pbt_selection(tune::Setup setup,
                                                            const std::vector<double>& sizes) {
  setup.num_trials = static_cast<int>(sizes.size());
  const std::unique_ptr<Scheduler> scheduler = pbt({.interval = 1, .quantile = 0.5})(setup);
  for (int id = 0; const double size : sizes) {
    scheduler->on_start(id, {});
    EXPECT_EQ(scheduler->on_report({id, 1, id, {{"loss", id}, {"size", size}}}), Decision::pause);
    ++id;
  }
  std::pair<std::vector<int>, std::vector<int>> ids;
  while (const std::optional<Order> order = scheduler->next_order({.idle = true})) {
    if (order->kind() == Order::Kind::resume) break;
    (order->kind() == Order::Kind::clone ? ids.first : ids.second).push_back(order->trial_id());
  }
  return ids;
}

TEST(AllGoals, PopulationBasedTrainingClonesOnlyFeasibleTrialsAndKeepsTheFront) {
  const tune::Setup bounded{.constraints = {{"size", Relation::below, 5}}};
  EXPECT_THAT(pbt_selection(bounded, {9, 8, 7, 1}),
              ::testing::Pair(ElementsAre(3, 3), ElementsAre(1, 0)));
  EXPECT_THAT(pbt_selection({.objectives = {{"loss"}, {"size"}}}, {5, 6, 7, 1}).second,
              ElementsAre(1, 2));
}

}  // namespace
}  // namespace tuned::tune::detail
