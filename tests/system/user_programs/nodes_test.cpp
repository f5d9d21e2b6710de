// Work on nodes that differ, come and go.
#include <csignal>
#include <set>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/system/user_programs/sample.hpp"

namespace tuned::testing {
namespace {

std::string place_of(const Actor<Counter>& actor) {
  return actor.call<&Counter::read>("TUNED_NODE_NAME").get();
}

TEST(Nodes, WorkGoesWhereItsNodeLabelsAndResourcesSay) {
  const TestCluster daemons({{.name = "a", .flags = {"--label", "zone=north", "--memory", "1G"}},
                             {.name = "b", .flags = {"--resource", "disks=2", "--memory", "3G"}}},
                            {"--memory", "1G"});
  const Cluster cluster = connect(daemons.ticket());
  const auto where = [&](const TaskOptions& options) {
    return cluster.submit(options, node_name).get();
  };
  EXPECT_EQ(where({.placement = {.node = "b"}}), "b");
  EXPECT_EQ(where({.placement = {.labels = {{"zone", "north"}}}}), "a");
  EXPECT_EQ(where({.resources = {.custom = {{"disks", 1.5}}}}), "b");
  EXPECT_EQ(where({.resources = {.memory_bytes = 2'000'000'000}}), "b");
  for (const NodeInfo& node : cluster.nodes()) {
    EXPECT_EQ(where({.resources = {.cpus = 0}, .placement = {.node = node.id}}), node.name);
  }
}

TEST(Nodes, EachStrategyLaysBundlesOutAsItSays) {
  const TestCluster daemons;
  const Cluster cluster = connect(daemons.ticket());
  const auto nodes_used = [&](Strategy strategy, int bundles, double each) {
    const auto group = cluster.reserve(
        {.bundles = std::vector(static_cast<std::size_t>(bundles), Resources{.cpus = each}),
         .strategy = strategy});
    const Future<void> ready = group.ready();
    if (!cluster.groups().at(0).ready) return std::size_t{0};
    ready.get();
    std::set<std::string> names;
    for (int i = 0; i < bundles; ++i) {
      const TaskOptions inside{.resources = {.cpus = 0},
                               .placement = {.group = group, .bundle = i}};
      names.insert(cluster.submit(inside, node_name).get());
    }
    group.remove();
    EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
    return names.size();
  };
  EXPECT_EQ(nodes_used(Strategy::pack, 2, 0.5), 1U);
  EXPECT_EQ(nodes_used(Strategy::pack, 3, 0.5), 2U);
  EXPECT_EQ(nodes_used(Strategy::spread, 2, 0.25), 2U);
  EXPECT_EQ(nodes_used(Strategy::spread, 3, 0.25), 2U);
  EXPECT_EQ(nodes_used(Strategy::strict_pack, 2, 0.5), 1U);
  EXPECT_EQ(nodes_used(Strategy::strict_pack, 3, 0.5), 0U);
  EXPECT_EQ(nodes_used(Strategy::strict_spread, 2, 0.25), 2U);
  EXPECT_EQ(nodes_used(Strategy::strict_spread, 3, 0.25), 0U);
}

TEST(Nodes, WorkersGetTheirOwnGpusFromAmongTheNodes) {
  const TestCluster daemons(
      {{.name = "gpu", .flags = {"--gpus", "2"}, .env = {{"CUDA_VISIBLE_DEVICES", "4,7"}}}});
  const Cluster cluster = connect(daemons.ticket());
  std::vector<Actor<Counter>> actors;
  const auto devices = [&](double gpus) {
    actors.push_back(
        cluster.spawn<Counter>({.resources = {.gpus = gpus}, .placement = {.node = "gpu"}}));
    return actors.back().call<&Counter::read>("CUDA_VISIBLE_DEVICES").get();
  };
  EXPECT_EQ(devices(0.5), "4");
  EXPECT_EQ(devices(1), "7");
  EXPECT_EQ(devices(0.5), "4");
  EXPECT_EQ(devices(0), "");
}

TEST(Nodes, WhatFitsNowhereWaitsWithAWarningUntilANodeJoins) {
  TestCluster daemons(std::vector<TestNode>{});
  Process program({sample_program(), "versions"}, on(daemons));
  EXPECT_TRUE(
      eventually([&] { return program.err().find("asks for 1 CPU") != std::string::npos; }));
  daemons.add_node({.name = "late"});
  EXPECT_EQ(program.wait(), 0) << program.err();
}

TEST(Nodes, WhatAPrivateClusterCanNeverHoldIsAnErrorWithBothNumbers) {
  const Cluster cluster = connect();
  const Resources huge{.cpus = 64'000};
  std::ostringstream has;
  has << "has " << cpus(cluster, &NodeInfo::total) << " CPU";
  for (const std::string& words : {std::string("64000 CPUs"), has.str()}) {
    const ErrorCode code = ErrorCode::invalid_argument;
    EXPECT_TRUE(
        throws(code, words, [&] { return cluster.submit({.resources = huge}, node_name).get(); }));
    EXPECT_TRUE(throws(code, words, [&] { return cluster.spawn<Counter>({.resources = huge}); }));
    EXPECT_TRUE(throws(code, words, [&] { return cluster.reserve({.bundles = {huge}}); }));
  }
  const auto group = cluster.reserve({.bundles = {{}}});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "no live node is \"elsewhere\"", [&] {
    return cluster.spawn<Counter>({.placement = {.node = "elsewhere", .group = group}});
  }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "no live node is \"elsewhere\"",
                     [&] { return cluster.spawn<Counter>({.placement = {.node = "elsewhere"}}); }));
}

TEST(Nodes, AKilledNodeTakesItsWorkersAlongAndTheirWorkMoves) {
  TestCluster daemons;
  const Cluster cluster = connect(daemons.ticket());
  const auto group = cluster.reserve({.bundles = {{.cpus = 1}}});
  const auto actor = cluster.spawn<Counter>({.placement = {.group = group}, .max_restarts = 1});
  const std::string first = place_of(actor);
  const auto pinned = cluster.spawn<Counter>(
      {.placement = {.node = cluster.groups().at(0).node_ids.at(0)}, .max_restarts = 1});
  const auto mortal = cluster.spawn<Counter>({.placement = {.node = first}});
  const int process = mortal.call<&Counter::process>().get();

  daemons.daemon(first).signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return is_gone(process) && cpus(cluster, &NodeInfo::total) == 1; }));
  EXPECT_TRUE(
      throws(ErrorCode::unavailable, "node that was lost", [&] { return place_of(pinned); }));
  EXPECT_EQ(place_of(actor), first == "a" ? "b" : "a");
  EXPECT_TRUE(
      throws(ErrorCode::unavailable, "lost with its node", [&] { return place_of(mortal); }));
}

TEST(Nodes, LosingTheHeadForGoodEndsEveryFuture) {
  ::setenv("TUNED_HEAD_TIMEOUT", "0.2", 1);
  TestCluster daemons;
  const TemporaryFolder folder;
  const Cluster cluster = connect(daemons.ticket());
  const auto actor = cluster.spawn<Counter>({});
  const auto running = actor.call<&Counter::wait_for>(folder / "started", folder / "go");
  const auto waiting = cluster.submit({.resources = {.cpus = 5}}, node_name);
  ASSERT_TRUE(appears(folder / "started"));

  daemons.daemon("head").signal(SIGKILL);
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "head", [&] { return running.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "head", [&] { return waiting.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "head", [&] { return cluster.nodes(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "TUNED_HEAD_TIMEOUT", [&] { return waiting.get(); }));
}

TEST(Nodes, ObjectsThatOverflowSharedMemoryAreReadFromDisk) {
  const TestCluster daemons({{.name = "a", .flags = {"--object-memory", "3M"}}},
                            {"--object-memory", "3M"});
  const Cluster cluster = connect(daemons.ticket());
  std::vector<Ref<std::string>> refs;
  for (char letter = 'a'; letter < 'f'; ++letter)
    refs.push_back(cluster.put(std::string(2'000'000, letter)));
  EXPECT_TRUE(eventually([&] {
    const std::filesystem::recursive_directory_iterator files(daemons.state("head") / "scopes");
    return std::ranges::count_if(files, [](const auto& file) { return file.is_regular_file(); }) >=
           4;
  }));
  std::string last_letters;
  for (const Ref<std::string>& ref : refs) {
    last_letters += cluster
                        .submit(
                            {}, [](const std::string& text) { return text.back(); }, ref)
                        .get();
  }
  EXPECT_EQ(last_letters, "abcde");
}

}  // namespace
}  // namespace tuned::testing
