// The calls that a process has open when it ends in order. hosts/programs/leaver.cpp makes them.
#include <gmock/gmock.h>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/system/hosts/programs/tally.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;

class AtExit : public ::testing::Test {
 protected:
  Process& start(const std::string& how, const std::string& node, int calls, int bytes,
                 const std::string& timeout = "100") {
    return leaver_.emplace(std::vector<std::string>{LEAVER, how, node, std::to_string(calls),
                                                    std::to_string(bytes), folder_ / "go"},
                           ProcessOptions{.env = {{"TUNED_CLUSTER", daemons_.ticket()},
                                                  {"TUNED_EXIT_TIMEOUT", timeout}}});
  }

  void let_go() { touch(folder_ / "go"); }

  /// The actor is held up until its caller has gone.
  void expect_all_to_run(const std::string& how, const std::string& node, int calls, int bytes) {
    Process& leaver = start(how, node, calls, bytes);
    ASSERT_EQ(leaver.wait(), 0) << leaver.err();
    EXPECT_EQ(leaver.err(), "");
    let_go();
    expect_count(calls, how != "threads");
  }

  void expect_count(int calls, bool is_ordered = true) {
    const auto tally = connect(daemons_.ticket()).find<Tally>("tally");
    const auto count = [&] { return tally.call<&Tally::count>().get(patience); };
    EXPECT_TRUE(eventually([&] { return count() == calls; })) << count();
    if (is_ordered) {
      EXPECT_TRUE(tally.call<&Tally::is_in_order>().get(patience));
    }
  }

 private:
  TemporaryFolder folder_;
  TestCluster daemons_;
  std::optional<Process> leaver_;
};

TEST_F(AtExit, AThousandCallsRunAfterAReturnFromMain) { expect_all_to_run("return", "a", 1000, 0); }

TEST_F(AtExit, TheyRunAfterExitOverTcp) { expect_all_to_run("exit", "b", 1000, 0); }

TEST_F(AtExit, ABusyActorTakesMoreThanItsLinkHolds) {
  expect_all_to_run("busy", "a", 3000, 10'000);
}

TEST_F(AtExit, SoDoesOneOverTcp) { expect_all_to_run("busy", "b", 3000, 10'000); }

TEST_F(AtExit, SoDoesOneWhoseThreadsAreAllBusy) { expect_all_to_run("threads", "a", 3000, 1000); }

TEST_F(AtExit, TheCallsOfAnActorsDestructorRun) {
  expect_all_to_run("destructor", "a", 1000, 1000);
}

TEST_F(AtExit, ThoseThatATaskHasLeftOpenRun) { expect_all_to_run("task", "a", 3000, 10'000); }

TEST_F(AtExit, ThoseOfAWorkerThatCallsExitRun) {
  expect_all_to_run("worker_exit", "b", 3000, 10'000);
}

TEST_F(AtExit, AnActorThatIsStillStartingIsWaitedFor) {
  Process& leaver = start("starting", "a", 1000, 0);
  ASSERT_TRUE(eventually([&] { return leaver.out() == "sent\n"; })) << leaver.err();
  let_go();
  EXPECT_EQ(leaver.wait(), 0);
  expect_count(1000);
}

TEST_F(AtExit, CallsThatCannotBeDeliveredAreReportedAfterTheTimeout) {
  Process& leaver = start("starting", "a", 7, 0, "0.2");
  EXPECT_EQ(leaver.wait(), 0);
  EXPECT_THAT(leaver.err(), HasSubstr("7 calls to "));
  EXPECT_THAT(leaver.err(), HasSubstr("did not start within TUNED_EXIT_TIMEOUT (0.2 s)"));
  let_go();
}

TEST_F(AtExit, CallsThatWaitForAFutureAreWaitedFor) {
  Process& leaver = start("input", "a", 100, 0);
  ASSERT_TRUE(eventually([&] { return leaver.out() == "sent\n"; })) << leaver.err();
  let_go();
  EXPECT_EQ(leaver.wait(), 0);
  EXPECT_EQ(leaver.err(), "");
  expect_count(100);
}

TEST_F(AtExit, ThoseWhoseFutureDoesNotEndAreReported) {
  Process& leaver = start("input", "a", 7, 0, "0.2");
  EXPECT_EQ(leaver.wait(), 0);
  EXPECT_THAT(leaver.err(), HasSubstr("7 calls to "));
  EXPECT_THAT(leaver.err(), HasSubstr("a future among the arguments did not end"));
}

TEST_F(AtExit, AnActorThatEndsWithTheProgramIsNotWaitedFor) {
  Process& leaver = start("own", "no-such-node", 7, 0);
  EXPECT_EQ(leaver.wait(), 0);
  EXPECT_THAT(leaver.err(), ::testing::Not(HasSubstr("delivered")));
}

}  // namespace
}  // namespace tuned::testing
