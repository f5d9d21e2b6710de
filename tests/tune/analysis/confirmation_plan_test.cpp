#include "tune/analysis/confirmation_plan.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>
#include <tuned/tune/schedulers.hpp>
#include <tuned/tune/searchers.hpp>

#include "tune/analysis/confirmation.hpp"
#include "tune/schedule/interval.hpp"
#include "tune/search/proposer.hpp"
#include "tune/space/draws.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;
using FreshRun = ConfirmationPlan::Run;
using Cost = std::function<double(FreshRun)>;

/// Makes the plan's runs three at a time, and ends them in reverse. Returns them as they started.
std::vector<FreshRun> carry_out(ConfirmationPlan& plan, const Cost& cost) {
  std::vector<FreshRun> all;
  while (plan.next()) {
    const std::size_t done = all.size();
    while (plan.next() && all.size() < done + 3) plan.on_start(all.emplace_back(*plan.next()));
    EXPECT_FALSE(plan.result());
    for (std::size_t at = all.size(); at-- > done;) plan.on_end(all[at], cost(all[at]));
  }
  return all;
}

std::optional<Confirmation> result_of(const ConfirmationPlan::Input& input, const Cost& cost) {
  ConfirmationPlan plan(input);
  carry_out(plan, cost);
  return plan.result();
}

ConfirmationPlan::Input three_and_a_baseline() { return {{1, 2, 3}, 0, {10}, {10}}; }

/// Of 100 searches of 40 trials, how many claim a gain. Trial 0 is the baseline, and each other one
/// is truly better by `gain`. With `instances`, a setting's noise on an instance never changes.
int claims(double gain, int instances) {
  int count = 0;
  for (std::uint64_t search = 0; search < 100; ++search) {
    const auto cost = [&](FreshRun run) {
      const bool is_on_an_instance = instances > 0 && run.number >= 10;
      const int sample = is_on_an_instance ? 10 + run.number % instances : run.number;
      return Draws(search, run.trial_id * 100 + sample).normal() - (run.trial_id > 0 ? gain : 0);
    };
    const tune::Setup setup{.baseline = {{"x", 0}}};
    std::vector<TrialResult> trials;
    trials.reserve(40);
    for (int id = 0; id < 40; ++id) {
      trials.push_back({.id = id,
                        .state = TrialState::completed,
                        .params = {{"x", id}},
                        .metrics = {{"loss", Draws(~search, id).normal()}}});
    }
    const ConfirmationPlan::Input input{
        finalists_of(trials, setup),
        baseline_of(trials, setup),
        {10},
        {instances > 0 ? 30 : 10, static_cast<std::size_t>(instances)}};
    count += result_of(input, cost).value().shows_a_gain() ? 1 : 0;
  }
  return count;
}

TEST(ConfirmationPlan, AtMostFiveOfAHundredSearchesOfPureNoiseClaimAGain) {
  EXPECT_LE(claims(0, 0), 5);
  EXPECT_LE(claims(0, 3), 5);
  EXPECT_GE(claims(2, 0), 90);
}

TEST(ConfirmationPlan, TheIntervalIsStudents) {
  const Interval interval = interval_of(std::vector<double>{1, 2, 3, 4, 5});
  EXPECT_EQ(interval.mean, 3);
  EXPECT_NEAR(interval.high - 3, 2.776445 * std::sqrt(0.5), 1e-5);
  EXPECT_EQ(interval_of(std::vector<double>{0, 10, 2}, 2).mean, 5.5);
}

TEST(ConfirmationPlan, ClearLosersLeaveTheRaceAndOnlyTheFinalIsReported) {
  ConfirmationPlan::Input input = three_and_a_baseline();
  input.mode = Mode::max;
  ConfirmationPlan plan(input);
  const std::vector<FreshRun> runs = carry_out(plan, [](FreshRun run) {
    const double luck = run.number < 10 ? 1000 : 0;
    return -(luck + run.number + (run.trial_id == 2 ? 4 : 0));
  });
  std::vector<int> final;
  for (const FreshRun& run : runs) {
    if (run.number >= 10) final.push_back(run.trial_id);
  }
  EXPECT_EQ(runs.size() - final.size(), 3U * 5);
  EXPECT_THAT(std::span(final).first(6), ElementsAre(2, 0, 0, 2, 2, 0));
  const Confirmation result = plan.result().value();
  EXPECT_EQ(result.trial_id, 2);
  EXPECT_EQ(result.value.mean, 18.5);
  EXPECT_LT(result.value.low, result.value.high);
  EXPECT_EQ(result.gain.value().low, 4);
}

TEST(ConfirmationPlan, ASettingWithAFailedRunIsOut) {
  const auto failing = [](std::map<int, int> at) {
    return result_of(three_and_a_baseline(), [&at](FreshRun run) {
      const bool fails = at.contains(run.trial_id) && at.at(run.trial_id) == run.number;
      return fails ? HUGE_VAL : (run.trial_id == 0 ? 9 : run.trial_id);
    });
  };
  EXPECT_EQ(failing({{1, 3}}).value().trial_id, 2);
  EXPECT_EQ(failing({{1, 19}}).value().gain.value().mean, 7);
  EXPECT_EQ(failing({{1, 0}, {2, 12}, {3, 15}}).value().trial_id, 0);
  EXPECT_FALSE(failing({{0, 11}}).value().gain);
  EXPECT_FALSE(failing({{0, 11}, {1, 0}, {2, 12}, {3, 15}}));
}

TEST(ConfirmationPlan, ConstraintsApplyToTheMeansOfTheRaceAndOfTheFinal) {
  const auto winner_by = [](const Cost& size) {
    ConfirmationPlan plan({{1, 2}, 0, {2}, {2}, Mode::min, {{"size", Relation::at_most, 5}}, {3}});
    while (const std::optional<FreshRun> run = plan.next()) {
      plan.on_start(*run);
      plan.on_end(*run, run->trial_id == 0 ? 9 : run->trial_id, {{"size", size(*run)}});
    }
    return plan.result().value().trial_id;
  };
  EXPECT_EQ(winner_by([](FreshRun run) { return run.number % 2 * 10; }), 1);
  EXPECT_EQ(winner_by([](FreshRun run) { return run.trial_id == 1 && run.number < 2 ? 6 : 0; }), 2);
  EXPECT_EQ(winner_by([](FreshRun run) { return run.trial_id == 1 && run.number > 1 ? 6 : 0; }), 2);
  EXPECT_EQ(winner_by([](FreshRun run) { return run.trial_id == 3 ? 0 : 6; }), 3);
  EXPECT_EQ(winner_by([](FreshRun run) { return run.trial_id == 0 ? 0 : 6; }), 0);
  EXPECT_EQ(winner_by([](FreshRun) { return 6; }), no_winner);
}

TEST(Baseline, RunsFirstAndLeavesEachCombinationOfAGridOneTurn) {
  const tune::Setup setup{
      .space = {{"x", grid({1, 2, 3})}}, .num_trials = 6, .baseline = {{"x", 2}}};
  std::vector<int> started;
  while (true) {  // Each proposal comes from a continued experiment.
    Proposer proposer(setup, random_search()(setup));
    for (const int x : started) proposer.on_start({{"x", x}});
    const std::optional<Params> params = proposer.propose();
    if (!params) break;
    started.push_back(params->get<int>("x"));
  }
  EXPECT_THAT(started, ElementsAre(2, 1, 3, 1, 2, 3));
}

TEST(Race, StopsATrialThatIsALittleWorseOnEachInstanceButNotOneThatIsUnlucky) {
  const tune::Setup setup{.score = Score::full};
  const std::unique_ptr<Scheduler> scheduler = race()(setup);
  const auto runs_made = [&](int id, const std::vector<double>& values) {
    double sum = 0;
    int runs = 0;
    for (const double value : values) {
      sum += value;
      ++runs;
      if (scheduler->on_report({id, runs, sum / runs}) == Decision::stop) return runs;
    }
    scheduler->on_end(
        {.id = id, .state = TrialState::completed, .metrics = {{"loss", sum / runs}}});
    return runs;
  };
  EXPECT_EQ(runs_made(0, {1, 900, 20, 5, 300, 70, 8}), 7);
  EXPECT_EQ(runs_made(1, {2, 901, 22, 6, 301, 71, 9}), 5);
  EXPECT_EQ(runs_made(2, {90, 890, 21, 4, 305, 60, 9}), 7);
}

}  // namespace
}  // namespace tuned::tune::detail
