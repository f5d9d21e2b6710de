#include <gtest/gtest.h>

#include <algorithm>

#include "tests/runtime/head/simulation.hpp"

namespace tuned::runtime {
namespace {

constexpr int patience_s = 60;

class GivingWay : public ::testing::Test {
 protected:
  std::vector<std::string> start_trials(const std::string& user, int count, bool can_leave) {
    const Simulation::Owner experiment = cluster.experiment(cluster.job(user));
    std::vector<std::string> ids;
    for (int i = 0; i < count; ++i) {
      ids.push_back(cluster.ask(experiment, {}));
      if (can_leave) cluster.offer_to_leave(ids.back());
    }
    return ids;
  }

  [[nodiscard]] std::vector<std::string> recalled(std::vector<std::string> ids) const {
    std::erase_if(ids, [this](const std::string& id) { return !cluster[id].is_recalled; });
    return ids;
  }

  Simulation cluster;
};

TEST_F(GivingWay, TheYoungestTrialsLeaveAfterTheSetTimeAndOnlyDownToTheFairShare) {
  cluster.add_node("a", cpus(8));
  cluster.add_user("heavy", 3);
  const std::vector<std::string> first = start_trials("light", 8, true);
  const std::vector<std::string> second = start_trials("heavy", 8, true);
  cluster.pass_seconds(patience_s);
  EXPECT_TRUE(recalled(first).empty());
  cluster.pass_seconds(3);
  EXPECT_EQ(recalled(first), std::vector(first.begin() + 2, first.end()));
  for (const std::string& id : recalled(first)) cluster.end(id);
  EXPECT_TRUE(cluster[second[5]].is_placed);
  start_trials("light", 6, true);
  cluster.pass_seconds(3 * patience_s);
  EXPECT_TRUE(recalled(second).empty());
}

TEST_F(GivingWay, NeitherATrialThatCannotCheckpointNorTheOnlyCpuIsTaken) {
  cluster.add_node("a", cpus(1));
  const std::vector<std::string> alone = start_trials("first", 1, true);
  const std::vector<std::string> waiting = start_trials("second", 1, true);
  cluster.pass_seconds(2 * patience_s);
  EXPECT_TRUE(recalled(alone).empty());

  cluster.end(waiting[0]);
  cluster.end(alone[0]);
  cluster.add_node("b", cpus(3));
  const std::vector<std::string> fixed = start_trials("first", 4, false);
  start_trials("second", 2, true);
  cluster.pass_seconds(2 * patience_s);
  EXPECT_TRUE(recalled(fixed).empty());
}

TEST_F(GivingWay, ALargeRequestGetsWhatLeavesOneByOneOnOneNode) {
  cluster.add_node("a", cpus(3));
  cluster.add_node("b", cpus(3));
  const std::vector<std::string> small = start_trials("first", 6, true);
  const std::string large =
      cluster.ask(cluster.experiment(cluster.job("second")), {.bundles = {cpus(2)}});
  cluster.pass_seconds(patience_s + 3);
  const std::vector<std::string> leaving = recalled(small);
  ASSERT_EQ(leaving.size(), 2U);
  EXPECT_EQ(cluster[leaving[0]].node, cluster[leaving[1]].node);
  for (const std::string& id : leaving) {
    const Simulation::Owner owner = cluster[id].owner;
    cluster.end(id);
    cluster.ask(owner, {});
  }
  EXPECT_TRUE(cluster[large].is_placed);
}

TEST_F(GivingWay, ABrokenGroupWhoseOwnBundleIsInItsWayIsPlacedAfresh) {
  const Amounts with_gpu{.cpus = Amounts::one, .gpus = Amounts::one};
  cluster.add_node("a", with_gpu);
  cluster.add_node("b", with_gpu);
  const std::string group =
      cluster.ask(cluster.job("first"), {.work = Work::group, .bundles = {with_gpu, cpus(1)}});
  ASSERT_TRUE(cluster[group].is_placed);
  cluster.lose_node(cluster.in_use().at("a").gpus > 0 ? "a" : "b");
  cluster.add_node("c", cpus(1));
  EXPECT_FALSE(cluster[group].is_placed);
  cluster.pass_seconds(5);
  EXPECT_TRUE(cluster[group].is_placed);
}

}  // namespace
}  // namespace tuned::runtime
