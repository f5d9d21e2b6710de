#include <random>
#include <tuned/tune/schedulers.hpp>
#include <tuned/tune/searchers.hpp>

#include "runtime/proto/convert.hpp"
#include "tests/tune/checks.hpp"
#include "tests/tune/experiment/simulation.hpp"
#include "tune/experiment/trial/halt_timer.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::HasSubstr;

class TrialLifeTest : public ::testing::Test {
 protected:
  /// Delivers `event`, and storage's answers to what follows from it.
  void deliver(TrialEvent event) {
    const TrialLife::Actions actions = life.on(std::move(event));
    if (actions.open_session) {
      attempt = *actions.open_session;
      retry = actions.retry;
    }
    if (actions.begin) begin = *actions.begin;
    if (actions.verdict) verdict = *actions.verdict;
    if (actions.can_leave) can_leave.push_back(attempt);
    for (const News& news : actions.news) {
      is_halted = is_halted || std::holds_alternative<news::Halted>(news);
      if (const auto* settled = std::get_if<news::Settled>(&news)) result = settled->result;
      if (const auto* refused = std::get_if<news::Refused>(&news)) refusal = refused->error.what();
      const auto* entry = std::get_if<proto::Entry>(&news);
      if (entry != nullptr && entry->has_conclude()) {
        recorded = entry->conclude().trial();
        has_lost_files = entry->conclude().node_lost();
      }
      auto receipt = entry != nullptr ? receipt_for(*entry) : std::nullopt;
      if (!receipt) continue;
      if (transfer_fault && (entry->has_secure() || entry->conclude().needs_files())) {
        *receipt->mutable_fault() = runtime::failure(*transfer_fault, "no route");
      }
      deliver(*receipt);
    }
  }
  void ready() { deliver(event::Ready{attempt, {.node_name = "gpu-2"}}); }
  /// What a worker does at a report, after it was asked to leave.
  void leave_at(int number) {
    const int current = attempt;
    event::Heard last = reported(current, number, 5, true);
    last.message.set_left(true);
    deliver(last);
    deliver(ended(current, Cause::returned));
  }
  void fail_to_start(const std::string& node) {
    deliver(event::Ended{attempt,
                         {Cause::fault, Error(ErrorCode::unavailable, "could not start"), node}});
  }
  /// Runs whole attempts, until no other follows. Gives their number.
  int run_attempts() {
    int count = 0;
    for (; count < 100 && !result && !refusal; ++count) {
      const int current = attempt;
      deliver(reported(current, 1, 5, count % 2 == 0));
      deliver(ended(current, Cause::returned));
      ready();
    }
    return count;
  }
  void expect_pending_with_no_failure() const {
    EXPECT_FALSE(result);
    EXPECT_EQ(static_cast<TrialState>(recorded.state()), TrialState::pending);
    EXPECT_EQ(recorded.failures(), 0);
  }
  void SetUp() override {
    deliver(event::Launch{});
    ready();
  }

  Rules rules;
  TrialLife life{rules, {}};
  int attempt = -1;
  proto::Begin begin;
  std::optional<TrialResult> result;
  proto::Verdict verdict;
  std::vector<int> can_leave;  ///< The attempts for which it was said.
  std::optional<ErrorCode> transfer_fault;
  TrialLife::Actions::Retry retry;
  std::optional<std::string> refusal;
  proto::TrialRow recorded;
  bool is_halted = false;
  bool has_lost_files = false;
};

TEST_F(TrialLifeTest, LosingANodeDoesNotCountAsAFailure) {
  for (int lost = 0; lost < 5; ++lost) {
    deliver(ended(attempt, Cause::node_lost));
    ready();
  }
  ASSERT_FALSE(result);
  deliver(ended(attempt, Cause::failed));
  EXPECT_EQ(result.value().state, TrialState::failed);
  EXPECT_EQ(result->attempts, 6);
  EXPECT_EQ(result->error, "trial 0 on gpu-2 was killed by SIGSEGV");
}

TEST_F(TrialLifeTest, ALostLinkIsNoFailureAndEndsTheRunWhereItKeepsHappening) {
  for (int lost = 0; lost < 3; ++lost) {
    deliver(ended(attempt, Cause::cut_off));
    ready();
  }
  ASSERT_FALSE(refusal);
  deliver(ended(attempt, Cause::cut_off));
  EXPECT_THAT(refusal.value(), HasSubstr("the same name continues"));
  expect_pending_with_no_failure();
}

TEST_F(TrialLifeTest, AFailedStartIsTriedElsewhereAtOnceAndOnTheSameNodeAfterAPause) {
  deliver(ended(attempt, Cause::node_lost));
  for (int node = 0; node < 50; ++node) fail_to_start("n" + std::to_string(node));
  EXPECT_EQ(retry.faulty_nodes.size(), 50U);
  EXPECT_EQ(retry.pause_s, 0);
  fail_to_start("n7");
  EXPECT_GT(retry.pause_s, 0);
  EXPECT_FALSE(refusal);
  expect_pending_with_no_failure();
  for (int more = 0; more < 2; ++more) fail_to_start("n7");
  EXPECT_THAT(refusal.value(), HasSubstr("trial 0 on n7 could not start"));
}

TEST_F(TrialLifeTest, OnlyACheckpointOfANewIterationMakesUpForFaults) {
  for (int iteration = 1; iteration <= 20; ++iteration) {
    deliver(reported(attempt, iteration, 5, true));
    deliver(ended(attempt, Cause::fault));
    ready();
  }
  ASSERT_FALSE(refusal);
  rules.trainable.restores = false;
  for (int round = 0; round < 5; ++round) {
    deliver(reported(attempt, 1, 5, true));
    deliver(ended(attempt, Cause::fault));
    ready();
  }
  EXPECT_TRUE(refusal);
}

TEST_F(TrialLifeTest, WhatAnEarlierAttemptSaysIsDropped) {
  deliver(ended(0, Cause::node_lost));
  ready();
  deliver(reported(1, 1, 5));
  deliver(reported(0, 7, -1));
  deliver(ended(0, Cause::failed));
  deliver(ended(1, Cause::returned));
  EXPECT_EQ(result.value().state, TrialState::completed);
  EXPECT_EQ(result->metrics.at("loss"), 5);
}

TEST_F(TrialLifeTest, ARestartForgetsWhatCameAfterTheCheckpoint) {
  rules.setup.score = Score::best;
  deliver(reported(0, 1, 5));
  deliver(reported(0, 2, 6, true));
  deliver(reported(0, 3, 0));
  deliver(ended(0, Cause::node_lost));
  ready();
  EXPECT_EQ(begin.iteration(), 2);
  deliver(reported(1, 3, 9));
  deliver(ended(1, Cause::returned));
  EXPECT_EQ(result.value().iteration, 1);
}

TEST_F(TrialLifeTest, AStoppedTrialThatCrashesIsNotRestarted) {
  rules.options.max_failures = 1;
  deliver(reported(0, 1, 5));
  deliver(event::Decided{1, Decision::stop});
  deliver(ended(0, Cause::failed));
  EXPECT_EQ(result.value().state, TrialState::stopped);
}

TEST_F(TrialLifeTest, AStoppedTrialWhoseFilesAreLostRunsUpToThatIterationAgain) {
  deliver(reported(0, 1, 5, true));
  for (const int number : {2, 3}) deliver(reported(0, number, 5));
  deliver(event::Decided{3, Decision::stop});
  deliver(ended(0, Cause::node_lost));
  expect_pending_with_no_failure();
  ready();
  EXPECT_EQ(begin.iteration(), 1);
  EXPECT_EQ(begin.next_decision(), 3);
  deliver(reported(1, 2, 5, true));
  EXPECT_EQ(static_cast<Decision>(verdict.decision()), Decision::proceed);
  deliver(reported(1, 3, 5));
  deliver(event::Decided{3, Decision::stop});
  EXPECT_EQ(static_cast<Decision>(verdict.decision()), Decision::stop);
  deliver(ended(1, Cause::returned));
  EXPECT_EQ(result.value().state, TrialState::stopped);
  EXPECT_EQ(result->iteration, 3);
  EXPECT_EQ(result->error, "");
}

TEST_F(TrialLifeTest, OneThatWasStoppedAtItsCheckpointRunsAgainOnlyToWriteItsFiles) {
  deliver(reported(0, 2, 5, true));
  deliver(event::Decided{2, Decision::stop, 0, true});
  deliver(ended(0, Cause::fault));
  ready();
  EXPECT_EQ(begin.max_iterations(), 2);
  deliver(ended(1, Cause::returned));
  EXPECT_EQ(result.value().state, TrialState::stopped);
  EXPECT_FALSE(result->cut_short);
}

TEST_F(TrialLifeTest, OneThatIsStoppedWhileItWaitsSaysWhatItHasLost) {
  deliver(reported(0, 1, 5, true));
  deliver(reported(0, 2, 5));
  deliver(ended(0, Cause::node_lost));
  deliver(event::Decided{0, Decision::stop});
  EXPECT_EQ(result.value().state, TrialState::stopped);
  EXPECT_THAT(result->error, HasSubstr("lost what it wrote after its checkpoint of iteration 1"));
  EXPECT_TRUE(has_lost_files);
}

TEST_F(TrialLifeTest, FilesThatNeverArriveEndTheRunAndNotInASuccess) {
  transfer_fault = ErrorCode::unavailable;
  EXPECT_EQ(run_attempts(), 4);
  EXPECT_THAT(refusal.value(), HasSubstr("could not be moved: no route"));
  expect_pending_with_no_failure();
}

TEST_F(TrialLifeTest, AStoreThatRefusesAKeyFailsNoTrial) {
  transfer_fault = ErrorCode::permission_denied;
  deliver(reported(0, 1, 5, true));
  expect_pending_with_no_failure();
  transfer_fault.reset();
  ready();
  EXPECT_EQ(run_attempts(), 1);
  EXPECT_EQ(result.value().state, TrialState::completed);
}

TEST_F(TrialLifeTest, ATrialWhoseOwnFilesVanishEachTimeFailsAlone) {
  transfer_fault = ErrorCode::not_found;
  EXPECT_EQ(run_attempts(), 4);
  EXPECT_EQ(result.value().state, TrialState::failed);
  EXPECT_FALSE(refusal);
}

TEST_F(TrialLifeTest, OneThatIsAskedToLeaveGoesOnFromANewCheckpointWithNoFailureCounted) {
  for (int round = 0; round < 5; ++round) {
    deliver(reported(attempt, 2 * round + 1, 5));
    deliver(event::AskedToLeave{attempt});
    ASSERT_TRUE(verdict.leave());
    EXPECT_EQ(verdict.decision(), static_cast<int>(Decision::proceed));
    leave_at(2 * round + 2);
    ready();
    EXPECT_EQ(begin.attempt(), round + 1);
    EXPECT_EQ(begin.iteration(), 2 * round + 2);
    ASSERT_FALSE(result) << "the scheduler would hear of it";
  }
  deliver(event::AskedToLeave{0});
  deliver(reported(attempt, 11, 5, true));
  EXPECT_FALSE(verdict.leave()) << "that was meant for earlier attempts";
  deliver(ended(attempt, Cause::returned));
  EXPECT_EQ(result.value().state, TrialState::completed);
}

TEST_F(TrialLifeTest, OneThatHasNotBegunStartsOverWhenItIsAskedToLeave) {
  deliver(ended(0, Cause::node_lost));
  deliver(event::AskedToLeave{1});
  EXPECT_EQ(attempt, 2);
  deliver(event::Ready{1, {}});
  EXPECT_EQ(begin.attempt(), 0);
  ready();
  EXPECT_EQ(begin.attempt(), 2);
}

TEST_F(TrialLifeTest, OneThatCannotRestoreRunsOnWhenItIsAskedToLeave) {
  rules.trainable.restores = false;
  deliver(event::AskedToLeave{0});
  deliver(reported(0, 1, 5, true));
  EXPECT_FALSE(verdict.leave());
  EXPECT_TRUE(can_leave.empty());
  deliver(ended(0, Cause::returned));
  EXPECT_EQ(result.value().attempts, 1);
}

TEST_F(TrialLifeTest, OneThatEndsBeforeItCanLeaveHasCompleted) {
  deliver(event::AskedToLeave{0});
  deliver(reported(0, 1, 5));
  deliver(ended(0, Cause::returned));
  EXPECT_EQ(result.value().state, TrialState::completed);
}

TEST_F(TrialLifeTest, ItSaysOnceAnAttemptThatItCanLeave) {
  deliver(reported(0, 1, 5));
  EXPECT_TRUE(can_leave.empty());
  event::Heard with_save = reported(0, 2, 5);
  with_save.message.set_can_save(true);
  deliver(with_save);
  EXPECT_EQ(can_leave, std::vector{0});
  deliver(reported(0, 3, 5, true));
  deliver(ended(0, Cause::node_lost));
  ready();
  EXPECT_EQ(can_leave, (std::vector{0, 1})) << "it has a checkpoint to restore";
}

TEST_F(TrialLifeTest, AnInterruptedOneRestsAfterItsNextCheckpoint) {
  deliver(reported(0, 1, 5, true));
  deliver(event::Halting{Halt::interrupted});
  EXPECT_FALSE(is_halted);
  leave_at(2);
  EXPECT_TRUE(is_halted);
  EXPECT_EQ(attempt, 0);
  EXPECT_EQ(result.value().state, TrialState::pending);
  EXPECT_EQ(life.checkpoint().value().number(), 2);
}

TEST_F(TrialLifeTest, AnInterruptedOneIsNotWaitedForWhereItHasNothingToSave) {
  deliver(reported(0, 1, 5));
  deliver(event::Halting{Halt::interrupted});
  EXPECT_TRUE(is_halted);
  EXPECT_EQ(result.value().state, TrialState::pending);
}

TEST_F(TrialLifeTest, AnInterruptedOneThatHangsIsEndedWhenItsTimeIsOver) {
  deliver(reported(0, 1, 5, true));
  deliver(event::Halting{Halt::interrupted});
  deliver(event::Halting{Halt::interrupted, true});
  EXPECT_TRUE(is_halted);
  EXPECT_EQ(result.value().state, TrialState::pending);
}

TEST_F(TrialLifeTest, APausedOneCountsForWhatItHasReachedAtTheBudget) {
  deliver(reported(0, 1, 5, true));
  deliver(event::Decided{1, Decision::pause});
  deliver(ended(0, Cause::node_lost));
  deliver(event::Halting{Halt::over_budget});
  EXPECT_EQ(result.value().state, TrialState::stopped);
  EXPECT_EQ(result->metrics.at("loss"), 5);
}

TEST_F(TrialLifeTest, OneAtItsEndGetsTheTimeToWrapUpAfterTheBudgetAndNoMore) {
  rules.setup.max_iterations = 1;
  deliver(reported(0, 1, 5));
  deliver(event::Halting{Halt::over_budget});
  EXPECT_EQ(life.on(event::Halting{Halt::over_budget, true}).time_left_s, 1800);
  deliver(event::TimedOut{0});
  EXPECT_EQ(result.value().state, TrialState::failed);
  EXPECT_THAT(result->error, HasSubstr("TUNED_MAX_WRAP_UP_S"));
}

TEST(HaltTimer, CountsEarlierRunsAndGivesTrialsAShareOfTheBudgetToReturn) {
  HaltTimer timer({.options = {.time_budget = std::chrono::seconds(100)}}, 70);
  EXPECT_FALSE(timer.at(29.9, false));
  EXPECT_EQ(timer.at(30, false).value().why, Halt::over_budget);
  EXPECT_FALSE(timer.at(34.9, true));
  EXPECT_TRUE(timer.at(35, false).value().at_once);
  EXPECT_FALSE(timer.at(36, false));

  HaltTimer unlimited({}, 1e9);
  EXPECT_FALSE(unlimited.at(1e9, false));
  EXPECT_EQ(unlimited.at(1e9, true).value().why, Halt::interrupted);
  EXPECT_FALSE(unlimited.at(1e9 + 59, true));
  EXPECT_TRUE(unlimited.at(1e9 + 60, true).value().at_once);
}

/// Gives random decisions and orders, and checks what it is shown.
struct Whimsical : Scheduler {
  explicit Whimsical(unsigned seed) : random(seed) {}
  void on_start(int id, const Params& /*params*/) override {
    EXPECT_TRUE(seen.emplace(id, 0).second);
  }
  void on_end(const TrialResult& trial) override { EXPECT_EQ(seen.erase(trial.id), 1U); }
  Decision on_report(const Report& report) override {
    EXPECT_EQ(report.iteration, ++seen.at(report.trial_id));
    const auto roll = random() % 12;
    return roll > 3 ? Decision::proceed : roll > 0 ? Decision::pause : Decision::stop;
  }
  std::optional<Order> next_order(const Outlook& /*outlook*/) override {
    const auto roll = random() % 40;
    const int id = static_cast<int>(random() % 14);
    if (roll > 8) return std::nullopt;
    return roll > 0 ? Order::resume(id) : Order::stop(id);
  }
  std::mt19937 random;
  std::map<int, int> seen;
};

TEST(ExperimentLife, EveryTrialEndsOnceWhateverTheSchedulerSays) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const auto make = [=](const tune::Setup&) { return std::make_unique<Whimsical>(seed); };
    const auto trials = Simulation({.seed = seed, .scheduler = make}).run();
    ASSERT_EQ(trials.size(), 12U);
    for (const TrialResult& trial : trials) {
      ASSERT_THAT(trial.state, ::testing::AnyOf(TrialState::completed, TrialState::stopped));
      ASSERT_TRUE(trial.state == TrialState::stopped || trial.iteration == 9);
    }
  }
}

TEST(ExperimentLife, LeavingAndInterruptionsRepeatNoIterationWhateverTheSchedulerSays) {
  int attempts = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    Simulation::Plan plan{
        .seed = seed,
        .scheduler = [=](const tune::Setup&) { return std::make_unique<Whimsical>(seed); },
        .crashes = false,
        .max_failures = 0,
        .asks_to_leave = true};
    Simulation calm(plan);
    for (const TrialResult& trial : calm.run()) attempts += trial.attempts;
    EXPECT_TRUE(std::ranges::none_of(calm.record().events, &proto::History::Event::has_dropped));

    plan.interrupts_at = seed;
    Simulation first(plan);
    first.run();
    plan.interrupts_at = SIZE_MAX;
    const auto trials = Simulation(plan, first.record()).run();
    ASSERT_EQ(trials.size(), 12U);
    for (const TrialResult& trial : trials) {
      ASSERT_THAT(trial.state, ::testing::AnyOf(TrialState::completed, TrialState::stopped));
    }
  }
  EXPECT_GT(attempts, 2 * 12 * 100);
}

TEST(ExperimentLife, KeepsOneTrialWaitingAndOneMoreForEveryFourThatRun) {
  const Rules rules{.setup = {.num_trials = 1000}};
  ExperimentLife life(rules, nullptr);
  SearcherDriver driver(rules.setup, random_search()(rules.setup));
  const auto launches = [&](ExperimentLife::Actions actions) {
    std::size_t count = actions.tell.size();
    for (; actions.post; count += actions.tell.size())
      actions = life.on_answer(driver.handle(*actions.post));
    return count;
  };
  std::size_t launched = launches(life.on_history({}));
  std::map<int, std::size_t> waiting{{0, launched}};
  for (int placed = 1; placed <= 200; ++placed) {
    launched += launches(life.on_news(placed - 1, news::Placed{}));
    waiting[placed] = launched - static_cast<std::size_t>(placed);
  }
  EXPECT_EQ(waiting[0], 1U);
  EXPECT_EQ(waiting[3], 1U);
  EXPECT_EQ(waiting[8], 3U);
  EXPECT_EQ(waiting[200], 32U);
}

TEST(ExperimentLife, ReportsAreAnsweredWhileASuggestionIsAwaited) {
  const Rules rules{.setup = {.num_trials = 2}};
  ExperimentLife life(rules, asha()(rules.setup));
  SearcherDriver driver(rules.setup, random_search()(rules.setup));
  static_cast<void>(life.on_answer(driver.handle(life.on_history({}).post.value())));
  ASSERT_TRUE(life.on_news(0, news::Placed{}).post.value().asks);
  const auto actions = life.on_news(0, news::Reported{reported(0, 1, 5).message.iteration(), true});
  EXPECT_EQ(std::get<event::Decided>(actions.tell.at(0).second).iteration, 1);
  EXPECT_EQ(actions.entries.size(), 1U);
}

TEST(FailureStreak, EndsARunOnlyWhereItsFirstTrialsAllFailAlikeWhateverTheirParameters) {
  Rules rules{.options = {.stop = {.same_failures = 3}}};
  rules.setup.space = {{"n", uniform_int(0, 99)}};
  const auto ends_at = [&](const std::vector<int>& ids,
                           const std::function<TrialResult(int)>& trial) {
    FailureStreak streak(rules);
    return std::ranges::find_if(ids, [&](int id) { return streak.on_end(trial(id)).has_value(); }) -
           ids.begin();
  };
  const auto failed = [](int id, int n, const std::string& error) {
    return TrialResult{.id = id, .state = TrialState::failed, .params = {{"n", n}}, .error = error};
  };
  const auto alike = [&](int id) { return failed(id, id, "no file " + std::to_string(id)); };
  EXPECT_EQ(ends_at({0, 1, 2, 3}, alike), 2);
  EXPECT_EQ(ends_at({1, 2, 3, 4, 0}, alike), 4) << "the first may yet succeed";
  EXPECT_EQ(ends_at({0, 1, 2, 3, 4, 5}, [&](int id) { return failed(id, id / 4, "no"); }), 4);
  EXPECT_EQ(
      ends_at({0, 1, 2, 3}, [&](int id) { return failed(id, id, id == 1 ? "this" : "that"); }), 4);
}

}  // namespace
}  // namespace tuned::tune::detail
