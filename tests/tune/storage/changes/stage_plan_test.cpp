#include "tune/storage/changes/stage_plan.hpp"

#include <gmock/gmock.h>

#include "tune/storage/changes/code.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

/// Trial 0 is the best of revision 0, and revision 1 is the current one.
class StagePlanTest : public ::testing::Test {
 protected:
  StagePlanTest() { add({.state = TrialState::completed, .iteration = 9, .ranked = false}); }

  void add(TrialResult trial, double loss = 1) {
    trial.id = static_cast<int>(input.trials.size());
    trial.attempts = 1;
    trial.metrics = {{"loss", loss}};
    input.trials.push_back({trial, trial.ranked ? 1 : 0});
  }

  StageInput input{.earlier = {{0, {}}}, .earlier_best = 0, .last_iteration = [this](int id) {
                     return input.trials.at(static_cast<std::size_t>(id)).result.iteration;
                   }};
};

TEST_F(StagePlanTest, ARerunThatTheBudgetCutShortDecidesNothing) {
  add({.state = TrialState::stopped, .iteration = 2, .cut_short = true, .rerun_of = 0});
  const StagePlan plan = plan_stage(input);
  EXPECT_THAT(plan.merged, IsEmpty());
  EXPECT_EQ(plan.rerun.value().id, 2);
}

TEST_F(StagePlanTest, ABestThatWasCutShortIsMeasuredAgainToTheSameIteration) {
  input.trials[0].result.state = TrialState::stopped;
  input.trials[0].result.cut_short = true;
  EXPECT_EQ(plan_stage(input).rerun.value().stop_at, 9);
  add({.state = TrialState::stopped, .iteration = 9, .cut_short = true, .rerun_of = 0});
  EXPECT_THAT(plan_stage(input).merged, ElementsAre(0));
}

TEST_F(StagePlanTest, ARerunThatFailsGetsASecondChanceAndAThirdOnlyOnRequest) {
  add({.state = TrialState::failed, .rerun_of = 0});
  EXPECT_TRUE(plan_stage(input).rerun);
  add({.state = TrialState::failed, .rerun_of = 0});
  EXPECT_FALSE(plan_stage(input).rerun);
  input.request.set_retry_failed(true);
  EXPECT_EQ(plan_stage(input).rerun.value().id, 1);
  input.is_first = false;
  EXPECT_FALSE(plan_stage(input).rerun);
  EXPECT_THAT(plan_stage(input).reopened, IsEmpty());
}

TEST_F(StagePlanTest, ACheckpointPastALoweredLimitIsNotResumed) {
  input.earlier_best.reset();
  input.earlier[0] = {.has_same_code = true, .max_iterations = 9};
  input.setup.max_iterations = 4;
  for (const int checkpoint : {3, 5}) {
    add({.state = TrialState::paused, .ranked = false});
    input.trials.back().checkpoint = checkpoint;
  }
  EXPECT_EQ(plan_stage(input).reopened, (std::map<int, bool>{{1, false}, {2, true}}));
}

TEST_F(StagePlanTest, ACloneIsMeasuredAgainOnlyFromItsCheckpoint) {
  add({.state = TrialState::completed, .cloned_from = 0, .ranked = false}, 0.5);
  EXPECT_EQ(trial_to_measure(input.trials, 1, input.setup, true), 1);
  EXPECT_EQ(trial_to_measure(input.trials, 1, input.setup, false), 0);
}

TEST_F(StagePlanTest, TheVerdictNamesTheObjectiveOrConstraintThatDecidedIt) {
  input.is_first = false;
  input.trials[0].result.metrics["mem"] = 7;
  for (int run = 0; run < 2; ++run) {
    add({.state = TrialState::completed, .rerun_of = 0});
    input.trials.back().result.metrics["mem"] = 21;
  }
  input.setup.objectives = {{"loss", Mode::min}, {"mem", Mode::min}};
  EXPECT_THAT(plan_stage(input).verdict,
              HasSubstr("had mem 7, and its parameters now give 21 and 21."));
  input.setup.objectives = {};
  input.setup.constraints = {{"mem", Relation::at_most, 20}};
  EXPECT_THAT(plan_stage(input).verdict,
              HasSubstr("had mem 7, and its parameters now give 21, which breaks a constraint."));
}

TEST_F(StagePlanTest, ARevivedTrialStartsAfreshOnceEarlierResultsStand) {
  add({.state = TrialState::stopped, .cut_short = true, .ranked = false}, 2);
  input.trials.back().is_revived = true;
  EXPECT_THAT(plan_stage(input).reopened, IsEmpty());
  add({.state = TrialState::completed, .rerun_of = 0});
  EXPECT_EQ(plan_stage(input).reopened, (std::map<int, bool>{{1, true}}));
}

TEST(Revive, StoppedTrialsRunAgainWhereTheReasonToStopThemIsGone) {
  std::vector<TrialResult> trials;
  for (const double mem : {7, 4, 11}) {
    const int id = static_cast<int>(trials.size());
    trials.push_back({.id = id,
                      .state = id == 0 ? TrialState::completed : TrialState::stopped,
                      .metrics = {{"loss", id}, {"mem", mem}},
                      .attempts = 1,
                      .cut_short = id > 0});
  }
  const auto up_to = [](double mem) {
    return tune::Setup{.score = Score::full, .constraints = {{"mem", Relation::at_most, mem}}};
  };
  EXPECT_THAT(trials_to_revive(trials, up_to(20), trials, up_to(8)), IsEmpty());
  EXPECT_THAT(trials_to_revive(trials, up_to(20), trials, up_to(5)), ElementsAre(1));
  EXPECT_THAT(trials_to_revive(trials, up_to(8), trials, up_to(20)), ElementsAre(2));
  tune::Setup both = up_to(20);
  both.objectives = {{"loss", Mode::min}, {"mem", Mode::min}};
  EXPECT_THAT(trials_to_revive(trials, up_to(20), trials, both), ElementsAre(1, 2));
  std::vector<TrialResult> narrowed = trials;
  for (const std::size_t id : {0U, 2U}) {
    narrowed[id].outside = true;
    narrowed[id].ranked = false;
  }
  EXPECT_THAT(trials_to_revive(trials, up_to(20), narrowed, up_to(20)), ElementsAre(1));
}

TEST(Repeats, ADeterministicValueMustBeEqualAndANoisyOneNear) {
  EXPECT_TRUE(repeats(0.3, {0.1 + 0.2}, 0));
  EXPECT_FALSE(repeats(0.3, {0.3001, 0.3001}, 0));
  EXPECT_TRUE(repeats(0.3, {0.31, 0.32}, 0));
  EXPECT_FALSE(repeats(0.3, {0.41, 0.42}, 0));
  EXPECT_TRUE(repeats(2, {2.06}, 0.05));
  EXPECT_FALSE(repeats(2, {}, 0.05));
}

proto::Code code(std::initializer_list<std::array<const char*, 3>> parts) {
  proto::Code made;
  for (const auto& [kind, name, content] : parts) {
    proto::Code::Part& part = *made.add_parts();
    part.set_kind(kind);
    part.set_name(name);
    part.set_content(content);
  }
  return made;
}

TEST(Change, TunedsOwnVersionIsNoneButAUsersProgramIs) {
  EXPECT_EQ(change_between(code({{"command", "", "a"}, {"program", "", "1"}}),
                           code({{"command", "", "a"}, {"program", "", "2"}}))
                .text,
            "");
  EXPECT_EQ(change_between(code({{"library", "libtuned.so.1", "1"}, {"program", "", "1"}}),
                           code({{"library", "libtuned.so.2", "2"}, {"program", "", "2"}}))
                .text,
            "the program has changed");
}

TEST(Change, WhatAnOldRecordDidNotStoreIsNone) {
  const proto::Code now =
      code({{"setting", "max_iterations", "5"}, {"variable", "A", "1"}, {"log", "a.log", ""}});
  EXPECT_EQ(change_between(code({{"file", "a.log", "1"}, {"file", "slurm-1.out", "1"}}), now).text,
            "");
}

}  // namespace
}  // namespace tuned::tune::detail
