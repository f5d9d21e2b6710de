// Constructors whose inputs are lost, results on draining nodes, and tasks on frozen ones.
#include <sys/wait.h>

#include <csignal>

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
