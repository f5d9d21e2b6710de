#include <csignal>
#include <future>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

int lines_of(const fs::path& file) {
  std::ifstream text(file);
  return static_cast<int>(std::count(std::istreambuf_iterator<char>(text), {}, '\n'));
}

/// Keeps a line in `folder` for each of its starts and each call of hold().
struct Detector {
  explicit Detector(fs::path signs, const std::string& fault = "") : folder(std::move(signs)) {
    std::ofstream(folder / "starts", std::ios::app) << '\n';
    if (fault == "throw") throw std::runtime_error("no model");
    if (fault == "crash") std::abort();
  }
  [[nodiscard]] std::string hold() const {
    std::ofstream(folder / "calls", std::ios::app) << '\n';
    return appears(folder / "go") ? node_name() + variable("COLOUR") : "";
  }
  using Methods = tuned::Methods<&Detector::hold>;

  fs::path folder;
};

/// Such as "a 2x3": the actors that are ready on each node, and the calls that each takes.
template <class T>
bool becomes(const Pool<T>& pool, const std::string& wanted) {
  return eventually([&] {
    std::string shape;
    for (const PoolNode& node : pool.nodes()) {
      shape.append(shape.empty() ? "" : ", ").append(node.name).append(" ");
      shape.append(std::to_string(node.ready)).append("x");
      shape.append(std::to_string(node.max_concurrency));
    }
    return shape == wanted;
  });
}

TEST(Pools, EachNodeRunsAsManyActorsAndCallsAsItsVariablesSay) {
  const TestCluster daemons(
      {{.name = "a", .env = {{"DETECTORS", "2"}, {"JOBS", "2"}}},
       {.name = "b", .flags = {"--tcp-only", "--env", "DETECTORS=1"}, .env = {{"JOBS", "3"}}},
       {.name = "typo", .env = {{"DETECTORS", "hunter2"}}}});
  const TemporaryFolder folder;
  ::setenv("DETECTORS", "9", 1);
  ::setenv("COLOUR", "", 1);
  const auto pool = connect(daemons.ticket())
                        .spawn_pool<Detector>({.actors = NodeVariable{"DETECTORS"},
                                               .max_concurrency = NodeVariable{"JOBS"}},
                                              folder.path());
  ASSERT_TRUE(becomes(pool, "a 2x2, b 1x3, typo 0x0"));
  EXPECT_THAT(pool.nodes().at(2).problem, HasSubstr("DETECTORS on typo is not a whole number"));

  std::vector<Future<std::string>> calls(9);
  for (auto& call : calls) call = pool.call<&Detector::hold>();
  ASSERT_TRUE(eventually([&] { return lines_of(folder / "calls") == 7; }));
  EXPECT_EQ(pool.nodes().at(0).running_calls, 4);
  EXPECT_FALSE(calls.at(6).cancel());
  EXPECT_TRUE(calls.at(7).cancel());
  touch(folder / "go");
  EXPECT_FALSE(calls.at(8).get().empty());
  calls.resize(7);
  EXPECT_THAT(get_all(calls), ::testing::UnorderedElementsAre("a", "a", "a", "a", "b", "b", "b"));
  EXPECT_EQ(lines_of(folder / "calls"), 8);
}

TEST(Pools, FollowsNodesAndNeverRunsACallTwice) {
  for (const int signal : {SIGKILL, SIGTERM}) {
    TestCluster daemons(std::vector<TestNode>{});
    const TemporaryFolder folder;
    ::setenv("COLOUR", " then", 1);
    const auto pool =
        connect(daemons.ticket())
            .spawn_pool<Detector>({.max_restarts = signal == SIGKILL ? 0 : 3}, folder.path());
    ::setenv("COLOUR", " now", 1);
    const auto running = pool.call<&Detector::hold>();
    const auto waiting = pool.call<&Detector::hold>();
    daemons.add_node({.name = "a"});
    ASSERT_TRUE(eventually([&] { return lines_of(folder / "calls") == 1; }));

    daemons.daemon("a").signal(signal);
    EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "Detector on a", [&] { return running.get(); }));
    ASSERT_TRUE(becomes(pool, ""));
    EXPECT_FALSE(waiting.ready());
    touch(folder / "go");
    daemons.add_node({.name = "a"});
    EXPECT_EQ(waiting.get(patience), "a then");
    EXPECT_EQ(lines_of(folder / "calls"), 2);
  }
}

TEST(Pools, LosingTheHeadForGoodEndsEveryCall) {
  ::setenv("TUNED_HEAD_TIMEOUT", "0", 1);
  TestCluster daemons(std::vector<TestNode>{});
  const auto pool = connect(daemons.ticket()).spawn_pool<Counter>({});
  const auto waiting = pool.call<&Counter::add>(1);
  daemons.daemon("head").signal(SIGKILL);
  for (const auto& call : {waiting, pool.call<&Counter::add>(1)}) {
    EXPECT_TRUE(throws(ErrorCode::unavailable, "head", [&] { return call.get(patience); }));
  }
}

TEST(Pools, ACrashCostsOnlyTheCallThatWasRunning) {
  const auto pool = connect().spawn_pool<Counter>({.max_restarts = 1}, 10);
  for (int round = 0; round < 3; ++round) {
    const auto crash = pool.call<&Counter::crash>();
    const auto next = pool.call<&Counter::add>(1);
    EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "SIGABRT", [&] { crash.get(); }));
    EXPECT_EQ(next.get(patience), 11);
  }
}

TEST(Pools, ActorsThatCannotStartAreGivenUpAndTheirCallsEnd) {
  for (const std::string fault : {"throw", "crash"}) {
    const TemporaryFolder folder;
    const auto pool =
        connect().spawn_pool<Detector>({.actors = 2, .max_restarts = 1}, folder.path(), fault);
    const bool is_thrown = fault == "throw";
    for (int i = 0; i < 2; ++i) {
      EXPECT_TRUE(throws(is_thrown ? ErrorCode::failed : ErrorCode::unavailable,
                         is_thrown ? "no model" : "SIGABRT",
                         [&] { return pool.call<&Detector::hold>().get(patience); }));
    }
    EXPECT_TRUE(eventually([] { return connect().actors().empty(); }));
    EXPECT_THAT(pool.nodes().at(0).problem, HasSubstr("Detector on "));
    EXPECT_TRUE(is_thrown ? lines_of(folder / "starts") == 2 : lines_of(folder / "starts") >= 4);
  }
}

TEST(Pools, OnAPrivateClusterTheProgramsVariablesStandForTheNodes) {
  const auto spawn = [] { return connect().spawn_pool<Counter>({.actors = NodeVariable{"N"}}); };
  ::unsetenv("N");
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "a variable N above 0", spawn));
  ::setenv("N", "two", 1);
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "not a whole number", spawn));
  ::setenv("N", "2", 1);
  EXPECT_EQ(spawn().nodes().at(0).actors, 2);
}

TEST(Pools, WaitingCallsRunInOrderEvenAfterTheLastHandleIsGone) {
  std::vector<Future<int>> sums;
  {
    const auto pool = connect().spawn_pool<Counter>({.actors = 1, .resources = {.cpus = 0.5}});
    for (const int amount : {1, 10, 100}) sums.push_back(pool.call<&Counter::add>(amount));
  }
  EXPECT_THAT(get_all(sums), ElementsAre(1, 11, 111));
  EXPECT_TRUE(eventually([] { return connect().actors().empty() && is_idle(connect()); }));
}

TEST(Pools, AFullQueueHoldsUpItsCallersUntilThereIsRoomOrItIsKilled) {
  const TemporaryFolder folder;
  const auto pool = connect().spawn_pool<Detector>({.max_waiting_calls = 1}, folder.path());
  const auto call = [&pool] { return pool.call<&Detector::hold>(); };
  const auto running = call();
  const auto waiting = call();
  auto held_up = std::async(std::launch::async, call);
  ASSERT_TRUE(appears(folder / "calls"));
  EXPECT_EQ(held_up.wait_for(std::chrono::milliseconds(50)), std::future_status::timeout);
  EXPECT_TRUE(waiting.cancel());
  const auto third = held_up.get();

  held_up = std::async(std::launch::async, call);
  pool.kill();
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "killed", [&] { return running.get(); }));
  for (const auto& never_ran : {third, held_up.get(), call()}) {
    EXPECT_TRUE(throws(ErrorCode::unavailable, "killed", [&] { return never_ran.get(); }));
  }
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "empty", [] { return Pool<Counter>().nodes(); }));
}

TEST(Pools, ThreadsOfATaskThatHoldsEveryCpuShareOneAndLendToIt) {
  const auto inside = [] {
    const auto pool = connect().spawn_pool<Counter>(
        {.actors = 1, .resources = {.cpus = 0.5}, .max_waiting_calls = 3});
    const auto add = [pool] {
      std::vector<Future<int>> sums(200);
      for (auto& sum : sums) sum = pool.call<&Counter::add>(1);
      wait_all(sums);
    };
    { const std::array threads{std::jthread(add), std::jthread(add), std::jthread(add)}; }
    return pool.call<&Counter::add>(0).get();
  };
  const TaskOptions all{.resources = {.cpus = cpus(connect(), &NodeInfo::total)}};
  EXPECT_EQ(connect().submit(all, inside).get(patience), 600);
}

}  // namespace
}  // namespace tuned::testing
