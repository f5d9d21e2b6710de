#include <csignal>

#include "tests/system/hosts/processes.hpp"
#include "tests/system/recovery/recovery.hpp"

namespace tuned::testing {
namespace {

/// A node that is frozen is as silent as one that is cut off, and its workers go on just the same.
class NodeLoss : public ::testing::Test {
 protected:
  ~NodeLoss() override {
    if (HasFailure()) std::cerr << daemons.logs();
  }

  void vanish(const std::string& node) {
    daemons.daemon(node).signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return !node_named(cluster, node); }));
  }

  void come_back(const std::string& node) {
    daemons.daemon(node).signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return node_named(cluster, node).has_value(); }));
  }

  TestCluster daemons{two_nodes(), {"--node-timeout", "4"}};
  const Cluster cluster = connect(daemons.ticket());
};

TEST_F(NodeLoss, ItsTrialContinuesElsewhereAndItsOldWorkerIsIgnored) {
  CountingSearch search(cluster, {});
  ASSERT_TRUE(search.advances(0));
  const bool is_on_a = search.has_run_on(0, "a");
  vanish(is_on_a ? "a" : "b");
  ASSERT_TRUE(eventually([&] { return search.has_run_on(0, is_on_a ? "b" : "a"); }));
  come_back(is_on_a ? "a" : "b");
  ASSERT_TRUE(search.advances(0));
  const tune::TrialResult trial = search.finish().at(0);
  EXPECT_EQ(trial.state, tune::TrialState::completed) << trial.error;
  EXPECT_EQ(trial.node, is_on_a ? "b" : "a");
  EXPECT_EQ(std::ranges::count(bytes_of(trial.dir / "result.json"), '\n'), trial.iteration);
  EXPECT_EQ(std::ranges::count(steps_of(search.marks / ".", 0), 1), 1) << "it did not start over";
}

TEST_F(NodeLoss, OneWhoseGroupWasRemovedMeanwhileComesBackFreeAndWithoutItsOldWorkers) {
  const PlacementGroup group = cluster.reserve({.bundles = {{.cpus = 1}, {.cpus = 1}}});
  std::vector<Actor<Counter>> actors;
  std::vector<int> processes;
  for (int bundle = 0; bundle < 2; ++bundle) {
    actors.push_back(cluster.spawn<Counter>(
        {.resources = {.cpus = 1}, .placement = {.group = group, .bundle = bundle}}));
    processes.push_back(actors.back().call<&Counter::process>().get());
  }
  daemons.daemon("a").signal(SIGSTOP);
  group.remove();
  vanish("a");
  come_back("a");
  EXPECT_TRUE(std::ranges::all_of(processes, is_gone));
  EXPECT_EQ(cpus(cluster, &NodeInfo::available), 2);
  EXPECT_EQ(cluster.submit({.placement = {.node = "a"}}, node_name).get(patience), "a");
}

TEST_F(NodeLoss, ACallToItEndsAsUnknownAndIsNotRunAgain) {
  const TemporaryFolder folder;
  const auto hang = [](const fs::path& file) {
    std::ofstream(file, std::ios::app) << 'x';
    while (true) ::pause();
  };
  const auto task = cluster.submit({.placement = {.node = "b"}}, hang, folder / "runs");
  ASSERT_TRUE(appears(folder / "runs"));
  vanish("b");
  EXPECT_TRUE(
      throws(ErrorCode::outcome_unknown, "lost with its node", [&] { task.get(patience); }));
  come_back("b");
  EXPECT_EQ(cluster.submit({.placement = {.node = "b"}}, node_name).get(patience), "b");
  EXPECT_EQ(bytes_of(folder / "runs"), "x");
}

TEST_F(NodeLoss, AnObjectThatWentWithItsCreatorGivesAnError) {
  const auto make = [] { return connect().put(std::string(100'000, 'x')); };
  const Ref<std::string> text = cluster.submit({.placement = {.node = "b"}}, make).get();
  daemons.kill("b");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "lost with its node", [&] { return text.get(); }));
}

TEST(NodeReturn, WithItsStateFolderItDisplacesItsEarlierSelfAtOnce) {
  TestCluster daemons({{.name = "a"}}, {"--node-timeout", "1h"});
  const Cluster cluster = connect(daemons.ticket());
  const std::string earlier = node_named(cluster, "a").value().id;
  // Its machine restarts while the head does, so nobody sees its link close.
  daemons.kill("head");
  daemons.kill("a");
  daemons.restart_head();
  EXPECT_EQ(node_named(cluster, "a").value().fault, "the head has no link to it");
  daemons.add_node({.name = "a"});
  EXPECT_EQ(cluster.submit({}, node_name).get(patience), "a");
  EXPECT_NE(node_named(cluster, "a").value().id, earlier);
}

TEST(BrokenGroups, OneIsRepairedWhenOneNodeReturns) {
  const auto with_disk = [](const char* name) {
    return TestNode{.name = name, .cpus = 0, .flags = {"--resource", "disk=1"}};
  };
  TestCluster daemons({{.name = "a", .cpus = 2}, with_disk("b"), with_disk("c")});
  const Cluster cluster = connect(daemons.ticket());
  const GroupOptions pair{.bundles = {{.cpus = 1}, {.custom = {{"disk", 1}}}}};
  const std::array groups{cluster.reserve(pair), cluster.reserve(pair)};
  for (const PlacementGroup& group : groups) group.ready().get(patience);
  const auto whole = [&] { return std::ranges::count(cluster.groups(), true, &GroupInfo::ready); };

  daemons.kill("b");
  daemons.kill("c");
  ASSERT_TRUE(eventually([&] { return whole() == 0; }));
  daemons.add_node(with_disk("b"));
  EXPECT_TRUE(eventually([&] { return whole() == 1; }));
}

TEST(BrokenGroups, TheOlderTakesWhatTheOtherStillHolds) {
  TestCluster daemons({{.name = "a"}, {.name = "b"}});
  const Cluster cluster = connect(daemons.ticket());
  const auto reserve = [&cluster](const char* name) {
    PlacementGroup group = cluster.reserve({.name = name, .bundles = {{.cpus = 1}, {.cpus = 1}}});
    group.ready().get(patience);
    return group;
  };
  const PlacementGroup older = reserve("older");
  daemons.add_node({.name = "c"});
  daemons.add_node({.name = "d"});
  const PlacementGroup younger = reserve("younger");
  daemons.kill("b");
  daemons.kill("d");
  ASSERT_TRUE(eventually([&] { return !node_named(cluster, "b") && !node_named(cluster, "d"); }));
  older.ready().get(patience);
  for (const GroupInfo& group : cluster.groups()) EXPECT_EQ(group.ready, group.name == "older");
}

TEST(Draining, TrialsCheckpointAndMoveWithNoWorkLost) {
  TestCluster daemons;
  CountingSearch search(connect(daemons.ticket()), {.checkpoint_every = 1000});
  ASSERT_TRUE(search.advances(0));
  const std::string first = search.has_run_on(0, "a") ? "a" : "b";
  daemons.daemon(first).signal(SIGTERM);
  EXPECT_EQ(daemons.daemon(first).wait(), 0);
  ASSERT_TRUE(search.advances(0));
  const tune::TrialResult trial = search.finish().at(0);
  EXPECT_EQ(trial.state, tune::TrialState::completed) << trial.error;
  EXPECT_NE(trial.node, first);
  EXPECT_TRUE(has_no_repeat_or_gap(steps_of(search.marks / ".", 0)));
}

TEST(Draining, ASignalToAllOfANodesProcessesIsNoFailureOfItsTrial) {
  TestCluster daemons;
  CountingSearch search(connect(daemons.ticket()), {});
  ASSERT_TRUE(search.advances(0));
  Process& first = daemons.daemon(search.has_run_on(0, "a") ? "a" : "b");
  const std::vector<ProcessRow> below = descendants_of(first.pid());
  first.signal(SIGTERM);
  for (const ProcessRow& process : below) ::kill(process.pid, SIGTERM);
  first.wait();
  ASSERT_TRUE(search.advances(0)) << daemons.logs();
  const tune::TrialResult trial = search.finish().at(0);
  EXPECT_EQ(trial.state, tune::TrialState::completed) << trial.error;
}

TEST(Draining, WaitsForATaskTakesNoOtherAndStopsAtASecondSignal) {
  TestCluster daemons(
      {{.name = "a", .cpus = 2, .flags = {"--drain-timeout", "1h"}}, {.name = "b"}});
  const Cluster cluster = connect(daemons.ticket());
  const TemporaryFolder folder;
  const auto wait = [](const fs::path& started, const fs::path& go) {
    touch(started);
    return appears(go);
  };
  const TaskOptions on_a{.placement = {.node = "a"}};
  const auto brief = cluster.submit(on_a, wait, folder / "one", folder / "go");
  const auto endless = cluster.submit(on_a, wait, folder / "two", folder / "never");
  ASSERT_TRUE(appears(folder / "one") && appears(folder / "two"));
  daemons.daemon("a").signal(SIGTERM);
  const auto left_waiting = cluster.submit(on_a, node_name);
  ASSERT_TRUE(eventually(
      [&] { return daemons.command({"why"}).out.find("no live node") != std::string::npos; }));
  touch(folder / "go");
  EXPECT_TRUE(brief.get(patience));
  EXPECT_EQ(cluster.submit({}, node_name).get(patience), "b");
  EXPECT_FALSE(left_waiting.ready());
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "node", [&] { return endless.get(patience); }));
}

TEST(Preemption, AUserBelowTheirShareGetsItFromTrialsThatLoseNoWork) {
  TestCluster daemons({{.name = "a", .cpus = 4}}, {"--preempt-after", "1"});
  CountingSearch alices(connect(daemons.add_user("alice")),
                        {.num_samples = 4, .checkpoint_every = 1000});
  for (int trial = 0; trial < 4; ++trial) ASSERT_TRUE(alices.advances(trial));
  CountingSearch bobs(connect(daemons.add_user("bob")), {.num_samples = 4});
  ASSERT_TRUE(bobs.advances(0) && bobs.advances(1));
  EXPECT_FALSE(bobs.has_run_on(2, "a")) << "he has his half";
  bobs.finish();
  int moved = 0;
  for (const tune::TrialResult& trial : alices.finish()) {
    EXPECT_EQ(trial.state, tune::TrialState::completed) << trial.error;
    EXPECT_TRUE(has_no_repeat_or_gap(steps_of(alices.marks / ".", trial.id)));
    moved += trial.attempts - 1;
  }
  EXPECT_EQ(moved, 2);
}

}  // namespace
}  // namespace tuned::testing
