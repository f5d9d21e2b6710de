// Constructors whose inputs are lost, results on draining nodes, and tasks on frozen ones.
#include <sys/wait.h>

#include <csignal>
#include <future>
#include <thread>

#include "tests/system/dataflow/dataflow.hpp"

namespace tuned::testing {
namespace {

struct Keeper {
  explicit Keeper(const std::string& text) : ending(ending_of(text)) {}
  [[nodiscard]] std::string show() const { return ending; }
  using Methods = tuned::Methods<&Keeper::show>;

  std::string ending;
};

std::string shown_by(const Actor<Keeper>& keeper) {
  return keeper.call<&Keeper::show>().get(patience);
}

TEST_F(Dataflow, AConstructorsLostInputIsMadeAgainWhileItsTaskHasRetries) {
  const Future<std::string> retried = cluster.submit(far(1), begin_with, runs, 'x');
  const Future<std::string> unique = cluster.submit(far(0), large, 'y');
  wait_all(std::array{retried, unique}, patience);
  lose("b", "c");
  EXPECT_EQ(cluster.spawn<Keeper>({}, retried).call<&Keeper::show>().get(patience), "x");
  EXPECT_EQ(runs_so_far(), "xx");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "an argument of its constructor is gone", [&] {
    return cluster.spawn<Keeper>({}, unique).call<&Keeper::show>().get(patience);
  }));
}

TEST_F(Dataflow, SoIsOneThatIsLostWhileItsActorWaitsForANode) {
  const Future<std::string> input = cluster.submit(far(1), begin_with, runs, 'x');
  wait_all(std::array{input}, patience);
  const auto keeper = cluster.spawn<Keeper>({.placement = {.node = "c"}}, input);
  lose("b", "c");
  EXPECT_EQ(shown_by(keeper), "x");
  EXPECT_EQ(runs_so_far(), "xx");
  EXPECT_EQ(cluster.actors().at(0).restarts, 0);
}

TEST_F(Dataflow, SoIsOneThatIsLostBeforeARestartThoughItsCreatorKeepsNoHandle) {
  const ActorOptions options{.name = "keeper", .placement = far(0).placement, .max_restarts = 3};
  const auto shown = [this] { return shown_by(cluster.find<Keeper>("keeper")); };
  EXPECT_EQ(shown_by(cluster.spawn<Keeper>(options, cluster.submit(far(2), begin_with, runs, 'x'))),
            "x");
  lose("b", "c");
  EXPECT_EQ(shown(), "x");
  daemons.kill("head");
  daemons.restart_head();
  ASSERT_EQ(cluster.submit(far(0), node_name).get(patience), "c") << "the node is back";
  lose("c", "d");
  const auto keeper = cluster.find<Keeper>("keeper");
  EXPECT_EQ(shown_by(keeper), "x");
  EXPECT_EQ(cluster.actors().at(0).restarts, 2);
  lose("d", "e");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "max_retries", [&] { return shown_by(keeper); }));
  EXPECT_EQ(runs_so_far(), "xxx");
}

TEST_F(Dataflow, APoolsLostInputIsMadeAgainOnceForAllItsLaterActors) {
  const auto pool = cluster.spawn_pool<Keeper>({.actors = 2, .placement = far(0).placement},
                                               cluster.submit(far(1), begin_with, runs, 'x'));
  EXPECT_EQ(pool.call<&Keeper::show>().get(patience), "x");
  lose("b", "c");
  ASSERT_TRUE(eventually([&] {
    const std::vector<PoolNode> nodes = pool.nodes();
    return nodes.size() == 1 && nodes[0].name == "c" && nodes[0].ready == 2;
  }));
  EXPECT_EQ(pool.call<&Keeper::show>().get(patience), "x");
  EXPECT_EQ(runs_so_far(), "xx");
}

struct RefKeeper {
  explicit RefKeeper(Ref<std::string> first) : kept(std::move(first)) {}
  void keep(const Ref<std::string>& next) { kept = next; }
  [[nodiscard]] std::string show() const { return ending_of(kept.get()); }
  using Methods = tuned::Methods<&RefKeeper::keep, &RefKeeper::show>;

  Ref<std::string> kept;
};

std::string read_ref(const std::filesystem::path& runs, const Ref<std::string>& text) {
  std::ofstream(runs, std::ios::app) << '-';
  return ending_of(text.get());
}

TEST_F(Dataflow, ALostResultIsMadeAgainForARefParameterOrItsFunctionNeverBegins) {
  std::vector<Future<std::string>> made;
  for (const char letter : {'t', 'c', 'm'}) made.push_back(cluster.submit(far(1), large, letter));
  made.push_back(cluster.submit(far(0), large, 'u'));
  wait_all(made, patience);
  lose("b", "c");
  EXPECT_EQ(cluster.submit(on_a, read_ref, runs, made[0]).get(patience), "t");
  const auto keeper = cluster.spawn<RefKeeper>({.placement = on_a.placement}, made[1]);
  EXPECT_EQ(keeper.call<&RefKeeper::show>().get(patience), "c");
  keeper.call<&RefKeeper::keep>(made[2]);
  EXPECT_EQ(keeper.call<&RefKeeper::show>().get(patience), "m");
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "was lost with its node",
                     [&] { return cluster.submit(on_a, read_ref, runs, made[3]).get(patience); }));
  EXPECT_EQ(runs_so_far(), "-");
}

TEST_F(Dataflow, AResultDoesNotTravelForARefThatIsOnlyPassedOnEvenAfterADrain) {
  const auto pass_on = [](Ref<std::string> text) { return text; };
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  const Whereabouts result(made);
  EXPECT_NO_THROW(cluster.submit(on_a, pass_on, made).get(patience));
  EXPECT_THAT(result.nodes(), ::testing::ElementsAre("b"));
  daemons.daemon("b").signal(SIGTERM);
  ASSERT_EQ(daemons.daemon("b").wait(), 0);
  daemons.add_node(far_node("c"));
  ASSERT_TRUE(eventually([&] {
    return std::ranges::none_of(
        cluster.nodes(), [](const NodeInfo& node) { return node.alive && node.name == "b"; });
  }));
  const Ref<std::string> passed = cluster.submit(far(0), pass_on, made).get(patience);
  EXPECT_THAT(result.nodes(), ::testing::Not(::testing::Contains("c")));
  EXPECT_TRUE(passed.get() == large('x'));
}

TEST_F(Dataflow, ALostResultThatGetHasFetchedIsStillAnInput) {
  std::vector<Future<std::string>> made;
  for (const char letter : {'t', 'c', 'm'}) made.push_back(cluster.submit(far(0), large, letter));
  ASSERT_EQ(get_all(made, patience).size(), 3U);
  lose("b", "c");
  EXPECT_EQ(cluster.submit(on_a, ending_of, made[0]).get(patience), "t");
  const auto keeper = cluster.spawn<RefKeeper>({.placement = on_a.placement}, made[1]);
  EXPECT_EQ(keeper.call<&RefKeeper::show>().get(patience), "c");
  keeper.call<&RefKeeper::keep>(made[2]);
  EXPECT_EQ(keeper.call<&RefKeeper::show>().get(patience), "m");
}

TEST_F(Dataflow, TheInputThatACreatorKeepsIsFreedWithItsActor) {
  Future<std::string> input = cluster.submit(far(1), large, 'x');
  const Whereabouts result(input);
  auto keeper = cluster.spawn<Keeper>({.max_restarts = 1}, std::exchange(input, {}));
  EXPECT_EQ(shown_by(keeper), "x");
  keeper = {};
  EXPECT_TRUE(result.goes());
}

TEST_F(Dataflow, AnActorWhoseCreatorHasEndedWaitsForNoLostInput) {
  const auto create = [] {
    const Cluster own = connect();
    auto keeper = own.spawn<Keeper>(
        {.name = "orphan", .placement = far(0).placement, .max_restarts = 1, .detached = true},
        own.submit(far(1), large, 'x'));
    static_cast<void>(shown_by(keeper));
    return keeper;
  };
  const Actor<Keeper> keeper = cluster.submit(on_a, create).get(patience);
  daemons.kill("a");
  lose("b", "c");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "constructor", [&] { return shown_by(keeper); }));
}

TEST_F(Dataflow, ADrainedNodesResultOutlastsTheHead) {
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  const Whereabouts result(made);
  daemons.daemon("b").signal(SIGTERM);
  ASSERT_EQ(daemons.daemon("b").wait(), 0);
  daemons.kill("head");
  daemons.restart_head();
  EXPECT_TRUE(made.get(patience) == large('x'));
}

TEST_F(Dataflow, NodesThatDrainTogetherLoseNoResult) {
  std::vector<Future<std::string>> results;
  for (char letter = 'a'; letter < 'k'; ++letter) {
    results.push_back(cluster.submit(letter == 'a' ? far(0) : on_a, large, letter));
  }
  wait_all(results, patience);
  for (const char* node : {"a", "b"}) daemons.daemon(node).signal(SIGTERM);
  for (const char* node : {"a", "b"}) ASSERT_EQ(daemons.daemon(node).wait(), 0);
  for (char letter = 'a'; const Future<std::string>& result : results) {
    EXPECT_TRUE(result.get(patience) == large(letter++));
  }
}

struct Scribe {
  /// Overlapping calls would interleave their brackets.
  [[nodiscard]] std::string note(const std::filesystem::path& file, int number) const {
    std::ofstream(file, std::ios::app) << '(' << number;
    std::this_thread::sleep_for(pause);
    std::ofstream(file, std::ios::app) << ')';
    return node_name();
  }
  using Methods = tuned::Methods<&Scribe::note>;

  std::chrono::milliseconds pause{1};
};

TEST_F(Dataflow, ADrainFailsNoCallOfABusyPoolAndKeepsEachKeysOrder) {
  const auto pool = cluster.spawn_pool<Scribe>(
      {.actors = 2, .max_concurrency = 2, .placement = far(0).placement});
  ASSERT_TRUE(eventually([&] { return pool.nodes().at(0).ready == 2; }));
  std::vector<Future<std::string>> calls;
  std::array<std::string, 5> expected;
  const auto feed = [&] {
    const int number = static_cast<int>(calls.size());
    for (std::size_t key = 0; key < expected.size(); ++key) {
      calls.push_back(pool.for_key(key).call<&Scribe::note>(folder / std::to_string(key), number));
      expected.at(key).append("(").append(std::to_string(number)).append(")");
    }
    calls.push_back(pool.call<&Scribe::note>(folder / "any", number));
    // A round behind, so that calls always wait.
    if (number > 0) wait_all(std::array{calls.at(static_cast<std::size_t>(number) - 2)}, patience);
  };
  feed();
  ASSERT_EQ(calls.front().get(patience), "b");
  daemons.add_node(far_node("c"));
  ASSERT_TRUE(eventually([&] { return pool.nodes().size() == 2 && pool.nodes()[1].ready == 2; }));

  ::testing::internal::CaptureStderr();
  std::future<int> status = std::async(std::launch::async, [this] {
    daemons.daemon("b").signal(SIGTERM);
    return daemons.daemon("b").wait();
  });
  EXPECT_NO_THROW(while (status.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
                      feed());
  EXPECT_THAT(::testing::internal::GetCapturedStderr(),
              ::testing::Not(::testing::HasSubstr("waits for another node")));
  EXPECT_EQ(status.get(), 0);
  feed();
  EXPECT_EQ(get_all(calls, patience).back(), "c");
  for (std::size_t key = 0; key < expected.size(); ++key) {
    std::string noted;
    std::ifstream(folder / std::to_string(key)) >> noted;
    EXPECT_EQ(noted, expected.at(key));
  }
}

TEST_F(Dataflow, APoolsCallsOutwaitTheDrainOfItsOnlyNode) {
  const auto pool = cluster.spawn_pool<Scribe>({.actors = 1, .placement = far(0).placement});
  const auto note = [&] { return pool.for_key(0).call<&Scribe::note>(runs, 0); };
  ASSERT_EQ(note().get(patience), "b");
  daemons.daemon("b").signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return pool.nodes().empty(); }));
  const Future<std::string> waiting = note();
  ASSERT_EQ(daemons.daemon("b").wait(), 0);
  daemons.add_node(far_node("c"));
  EXPECT_EQ(waiting.get(patience), "c");
}

TEST_F(Dataflow, CancelGivesFalseForATaskThatAFrozenNodeHasNotEnded) {
  const auto wait = [](const std::filesystem::path& place) {
    touch(place / "started");
    return appears(place / "never");
  };
  const Future<bool> task = cluster.submit(on_a, wait, folder.path());
  ASSERT_TRUE(appears(folder / "started"));
  daemons.daemon("a").signal(SIGSTOP);
  siginfo_t stopped{};  // Its threads run on until the kernel has stopped them all.
  ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(daemons.daemon("a").pid()), &stopped, WSTOPPED), 0);
  EXPECT_FALSE(task.cancel());
  daemons.daemon("a").signal(SIGCONT);
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { return task.get(patience); }));
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
}

}  // namespace
}  // namespace tuned::testing
