#include "runtime/client/connection/connection.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

/// How many requests the head has left in its queue, after all that this program has sent.
int waiting_requests(const Cluster& cluster) {
  proto::ToHead question;
  question.set_why("");
  return detail::Access::of(cluster)->connection->head().ask(std::move(question)).waits_size();
}

/// One bundle for each node's CPUs.
GroupOptions whole_cluster(const Cluster& cluster) {
  GroupOptions options;
  for (const NodeInfo& node : cluster.nodes()) options.bundles.push_back({.cpus = node.total.cpus});
  return options;
}

TEST(Placement, FractionsOfACpuAddUpExactly) {
  const Cluster cluster = connect();
  const auto group = cluster.reserve({.bundles = {{.cpus = 1}}});
  const ActorOptions tenth{.resources = {.cpus = 0.1}, .placement = {.group = group}};
  std::vector<Actor<Counter>> actors;
  for (int i = 0; i < 10; ++i) {
    actors.push_back(cluster.spawn<Counter>(tenth));
    ASSERT_EQ(actors.back().call<&Counter::add>(1).get(), 1);
  }
  const Future<int> eleventh = cluster.spawn<Counter>(tenth).call<&Counter::add>(1);
  EXPECT_TRUE(eventually([&] { return waiting_requests(cluster) == 1; }));
  EXPECT_FALSE(eleventh.ready());
  actors.pop_back();
  EXPECT_EQ(eleventh.get(), 1);
}

TEST(Placement, AGroupWaitsForAllOfItsBundlesAndHoldsNoneMeanwhile) {
  const Cluster cluster = connect();
  const auto first = cluster.reserve({.bundles = {{.cpus = 1}}});
  first.ready().get();
  const auto second = cluster.reserve(whole_cluster(cluster));
  const Future<void> ready = second.ready();
  EXPECT_TRUE(eventually([&] { return waiting_requests(cluster) == 1; }));
  EXPECT_EQ(cpus(cluster, &NodeInfo::available), cpus(cluster, &NodeInfo::total) - 1);
  EXPECT_FALSE(ready.ready());

  first.remove();
  ready.get();
  EXPECT_EQ(cpus(cluster, &NodeInfo::available), 0);
}

TEST(Placement, RemovingAGroupEndsWhatRunsOrWaitsInIt) {
  const Cluster cluster = connect();
  const auto group = cluster.reserve({.bundles = {{.cpus = 1}}});
  const auto actor =
      cluster.spawn<Counter>({.resources = {.cpus = 1}, .placement = {.group = group}});
  const int process = actor.call<&Counter::process>().get();
  const auto task = cluster.submit({.placement = {.group = group}}, node_name);
  const auto later = cluster.reserve(whole_cluster(cluster));
  const Future<void> never_ready = later.ready();

  later.remove();
  group.remove();
  EXPECT_TRUE(throws(ErrorCode::cancelled, "removed", [&] { never_ready.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "group was removed", [&] { return task.get(); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "group was removed",
                     [&] { return actor.call<&Counter::add>(1).get(); }));
  EXPECT_TRUE(throws(ErrorCode::not_found, "removed", [&] { group.ready().get(); }));
  EXPECT_TRUE(cluster.groups().empty());
  EXPECT_TRUE(eventually([&] { return is_gone(process) && is_idle(cluster); }));
}

TEST(Placement, AnUnnamedGroupLastsAsLongAsItsHandlesAndTheirWork) {
  const Cluster cluster = connect();
  static_cast<void>(cluster.reserve({.name = "kept", .bundles = {{.memory_bytes = 1}}}));
  auto actor = cluster.spawn<Counter>({.placement = {.group = cluster.reserve({.bundles = {{}}})}});
  EXPECT_EQ(actor.call<&Counter::add>(1).get(), 1);
  EXPECT_EQ(cluster.groups().size(), 2U);
  actor = {};
  ASSERT_EQ(cluster.groups().size(), 1U);
  EXPECT_EQ(cluster.groups()[0].name, "kept");
}

TEST(Placement, WhatNoBundleHoldsIsRefused) {
  const Cluster cluster = connect();
  const auto group = cluster.reserve({.bundles = {{.cpus = 0.5}}});
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "1 CPU, which no bundle", [&] {
    return cluster.submit({.placement = {.group = group}}, node_name).get();
  }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "bundle 1", [&] {
    return cluster.spawn<Counter>({.placement = {.group = group, .bundle = 1}});
  }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "bundles", [&] { return cluster.reserve({}); }));
}

TEST(Placement, AWaitingTaskLendsItsCpuToTheActorThatItWaitsFor) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const Placement inside{.group = cluster.reserve({.bundles = {{.cpus = 1}}})};
  const auto call_later = [](const std::filesystem::path& signs) {
    touch(signs / "started");
    return appears(signs / "go") ? connect().find<Counter>("late").call<&Counter::add>(5).get() : 0;
  };
  const Future<int> task = cluster.submit({.placement = inside}, call_later, folder.path());
  ASSERT_TRUE(appears(folder / "started"));
  cluster.spawn<Counter>({.name = "late", .resources = {.cpus = 1}, .placement = inside});
  touch(folder / "go");
  EXPECT_EQ(task.get(), 5);
}

}  // namespace
}  // namespace tuned::testing
