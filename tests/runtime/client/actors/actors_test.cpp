#include <sys/wait.h>

#include <future>
#include <latch>
#include <numeric>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

class Meeting {
 public:
  explicit Meeting(int people) : all_here_(people) {}
  void attend() { all_here_.arrive_and_wait(); }
  using Methods = tuned::Methods<&Meeting::attend>;

 private:
  std::latch all_here_;
};

class Diary {
 public:
  explicit Diary(const std::filesystem::path& file) : file_(file) {}
  void write(const std::string& text) { file_ << text; }
  using Methods = tuned::Methods<&Diary::write>;

 private:
  std::ofstream file_;
};

/// Answers through a task of its own, or through another such actor.
struct Delegator {
  int ask(const std::vector<Actor<Delegator>>& chain) const {
    if (chain.empty()) return connect().submit({}, [] { return 1; }).get();
    return hops + chain[0].call<&Delegator::ask>(std::vector(chain.begin() + 1, chain.end())).get();
  }
  using Methods = tuned::Methods<&Delegator::ask>;

  int hops = 1;
};

TEST(Actors, TasksThatHoldEveryCpuLendThemToWhatTheAwaitedActorNeeds) {
  const Cluster cluster = connect();
  const auto first = cluster.spawn<Delegator>({});
  const auto second = cluster.spawn<Delegator>({.name = "second", .detached = true});
  const auto ask = [](const Actor<Delegator>& actor, const Actor<Delegator>& next) {
    return actor.call<&Delegator::ask>(std::vector{next}).get();
  };
  std::vector<Future<int>> tasks(2 * static_cast<std::size_t>(cpus(cluster, &NodeInfo::total)));
  for (Future<int>& task : tasks) task = cluster.submit({}, ask, first, second);
  EXPECT_THAT(get_all(tasks, patience), ::testing::Each(2));
}

TEST(Actors, WhatOnlyACrashedWorkerHeldIsFreedThoughItHadPassedItOn) {
  const Cluster cluster = connect();
  const auto hold_and_crash = [] {
    const auto group = connect().reserve({.bundles = {{.cpus = 0.5}}});
    const auto own = connect().spawn<Counter>({.resources = {.cpus = 0.5}});
    const auto passed_on = connect().spawn<Counter>({}, 7);
    const auto take = [](const Actor<Counter>& /*actor*/) {};
    connect().submit({.resources = {.cpus = 0}}, take, passed_on).get();
    std::abort();
  };
  wait_all(std::vector{cluster.submit({.resources = {.cpus = 0}}, hold_and_crash)});
  EXPECT_TRUE(eventually(
      [&] { return is_idle(cluster) && cluster.groups().empty() && cluster.actors().empty(); }));
}

TEST(Actors, AForkedChildsHandlesFreeNothing) {
  auto counter = connect().spawn<Counter>({});
  const pid_t child = ::fork();
  if (child == 0) {
    counter = {};
    std::_Exit(0);
  }
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  EXPECT_EQ(connect().actors().size(), 1U);
  EXPECT_EQ(counter.call<&Counter::add>(1).get(), 1);
}

TEST(Actors, CallsFromOneThreadRunInOrder) {
  const auto counter = connect().spawn<Counter>({});
  std::vector<Future<int>> totals;
  totals.reserve(5000);
  for (int i = 0; i < 5000; ++i) totals.push_back(counter.call<&Counter::add>(1));
  std::vector<int> expected(5000);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(get_all(totals), expected);
}

TEST(Actors, ThreadsOfStdAsyncShareAHandleAndTheConnection) {
  const auto add_many = [](const Actor<Counter>& counter) {
    for (int i = 0; i < 200; ++i) counter.call<&Counter::add>(1).get();
    return connect().submit({}, [] { return 1; }).get();
  };
  const auto counter = std::async([] { return connect().spawn<Counter>({}); }).get();
  std::vector<std::future<int>> threads;
  threads.reserve(4);
  for (int i = 0; i < 4; ++i) threads.push_back(std::async(std::launch::async, add_many, counter));
  for (auto& thread : threads) EXPECT_EQ(thread.get(), 1);
  EXPECT_EQ(counter.call<&Counter::add>(0).get(), 800);
}

TEST(Actors, MaxConcurrencyRunsThatManyCallsAtOnce) {
  const auto meeting = connect().spawn<Meeting>({.max_concurrency = 3}, 3);
  const std::vector calls{meeting.call<&Meeting::attend>(), meeting.call<&Meeting::attend>()};
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return wait_any(calls, 20ms); }));
  meeting.call<&Meeting::attend>().get(patience);
  get_all(calls, patience);
}

TEST(Actors, ANameIsUniqueUntilItsActorIsKilled) {
  const Cluster cluster = connect();
  cluster.spawn<Counter>({.name = "hits"}, 7);
  EXPECT_TRUE(throws(ErrorCode::already_exists, "\"hits\"",
                     [&] { return cluster.spawn<Counter>({.name = "hits"}); }));
  const auto found = cluster.find<Counter>("hits");
  EXPECT_EQ(found.call<&Counter::add>(1).get(), 8);

  found.kill();
  EXPECT_TRUE(
      throws(ErrorCode::not_found, "\"hits\"", [&] { return cluster.find<Counter>("hits"); }));
  EXPECT_EQ(cluster.spawn<Counter>({.name = "hits"}).call<&Counter::add>(1).get(), 1);
}

TEST(Actors, NamespacesKeepNamesApart) {
  const Cluster north = connect().in_namespace("north");
  north.spawn<Counter>({.name = "hits"}, 1);
  connect().spawn<Counter>({.name = "hits"}, 2);
  EXPECT_EQ(north.find<Counter>("hits").call<&Counter::add>(0).get(), 1);
  EXPECT_EQ(connect().find<Counter>("hits").call<&Counter::add>(0).get(), 2);
  EXPECT_TRUE(throws(ErrorCode::not_found, "south",
                     [] { return connect().in_namespace("south").find<Counter>("hits"); }));
}

TEST(Actors, FindingOneAsAnotherTypeNamesTheMissingMethod) {
  connect().spawn<Counter>({.name = "hits"});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "Meeting::attend",
                     [] { return connect().find<Meeting>("hits"); }));
}

TEST(Actors, AConstructorsExceptionEndsEveryCall) {
  const auto counter = connect().spawn<Counter>({.max_restarts = 3}, -1);
  for (int i = 0; i < 2; ++i) {
    EXPECT_TRUE(throws(ErrorCode::failed, "its constructor threw: negative start",
                       [&] { return counter.call<&Counter::add>(1).get(); }));
  }
}

TEST(Actors, ACrashEndsCallsWithTheSignalAndTheEndOfTheErrorOutput) {
  const auto counter = connect().spawn<Counter>({});
  const Future<void> crash = counter.call<&Counter::crash>();
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "was killed by SIGABRT", [&] { crash.get(); }));
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "my last words", [&] { crash.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "SIGABRT",
                     [&] { return counter.call<&Counter::add>(1).get(); }));
}

TEST(Actors, RestartAfreshUpToMaxRestartsAndRepeatNoCall) {
  const auto counter = connect().spawn<Counter>({.max_restarts = 2}, 10);
  for (int restarts = 0; restarts <= 2; ++restarts) {
    EXPECT_EQ(counter.call<&Counter::add>(1).get(), 11);
    EXPECT_EQ(connect().actors().at(0).restarts, restarts);
    EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "SIGABRT",
                       [&] { counter.call<&Counter::crash>().get(); }));
  }
  EXPECT_TRUE(throws(ErrorCode::unavailable, "SIGABRT",
                     [&] { return counter.call<&Counter::add>(1).get(); }));
}

TEST(Actors, KillEndsARunningCallAndAllowsNoRestart) {
  const TemporaryFolder folder;
  const auto counter = connect().spawn<Counter>({.resources = {.cpus = 1}, .max_restarts = 5});
  const int process = counter.call<&Counter::process>().get();
  const Future<bool> running = counter.call<&Counter::wait_for>(folder / "started", folder / "go");
  ASSERT_TRUE(appears(folder / "started"));

  counter.kill();
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "was killed", [&] { return running.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "was killed",
                     [&] { return counter.call<&Counter::add>(1).get(); }));
  EXPECT_TRUE(eventually([&] { return is_gone(process) && is_idle(connect()); }));
}

TEST(Actors, TheLastHandleFreesOneAfterItsCallsAndItsDestructor) {
  const TemporaryFolder folder;
  connect().spawn<Diary>({}, folder / "diary").call<&Diary::write>("kept in a buffer");
  EXPECT_TRUE(eventually([&] {
    std::string line;
    std::getline(std::ifstream(folder / "diary"), line);
    return line == "kept in a buffer" && connect().actors().empty();
  }));
}

TEST(Actors, OneThatWasSentToAnotherProcessOutlivesItsMakersHandles) {
  const auto make = [] { return connect().spawn<Counter>({}, 41); };
  const Actor<Counter> counter = connect().submit({}, make).get();
  EXPECT_EQ(counter.call<&Counter::add>(1).get(), 42);
}

TEST(Actors, ATimeLimitLeavesTheCallRunning) {
  const TemporaryFolder folder;
  const auto counter = connect().spawn<Counter>({});
  const Future<bool> call = counter.call<&Counter::wait_for>(folder / "started", folder / "go");
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return call.get(5ms); }));
  EXPECT_FALSE(call.ready());
  touch(folder / "go");
  EXPECT_TRUE(call.get(Duration::max()));
}

TEST(Actors, OptionsThatMakeNoSenseAreRefused) {
  const auto refused = [](const ActorOptions& options, const std::string& words) {
    return throws(ErrorCode::invalid_argument, words,
                  [&] { return connect().spawn<Counter>(options); });
  };
  EXPECT_TRUE(refused({.detached = true}, "needs a name"));
  EXPECT_TRUE(refused({.max_concurrency = 0}, "max_concurrency"));
  EXPECT_TRUE(refused({.max_restarts = -1}, "max_restarts"));
  EXPECT_TRUE(refused({.resources = {.cpus = -1}}, "cpus"));
  EXPECT_TRUE(refused({.resources = {.gpus = 1.5}}, "whole number"));
  EXPECT_TRUE(refused({.placement = {.bundle = 0}}, "placement.group"));
  EXPECT_TRUE(refused({.env = {.vars = {{"A=B", "c"}}}}, "="));
  EXPECT_TRUE(connect().actors().empty());
}

}  // namespace
}  // namespace tuned::testing
