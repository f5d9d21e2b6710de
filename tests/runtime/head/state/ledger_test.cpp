#include "runtime/head/state/ledger.hpp"

#include <gtest/gtest.h>

#include <random>

#include "runtime/head/state/arrangement.hpp"

namespace tuned::runtime {
namespace {

Amounts cpus(double count) { return to_amounts({.cpus = count}, 0); }
Claimant at_depth(int depth) { return {.job = "job", .depth = depth}; }

TEST(Ledger, AWaitingWorkerLendsToDeeperWorkOfItsJobAndToItsActorOnly) {
  Ledger ledger;
  const PoolId node = ledger.add_node(cpus(1));
  const GrantId lender = ledger.grant(node, cpus(1), at_depth(1));
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), at_depth(2)));

  ledger.lend(lender, {"awaited", ""});
  EXPECT_TRUE(ledger.can_grant(node, cpus(1), at_depth(2)));
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), at_depth(1)));
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), {.job = "other", .depth = 2}));
  EXPECT_TRUE(ledger.can_grant(node, cpus(1), {.job = "other", .actor = "awaited"}));
}

TEST(Ledger, WorkersThatWaitForAChannelLendToSiblingsAndLeaveRoomForOtherKinds) {
  for (const auto& [max_workers, expected] : {std::pair(12U, 6), std::pair(1000U, 65)}) {
    Ledger ledger;
    const PoolId node = ledger.add_node(cpus(1));
    const Claimant producer{.job = "job", .shape = "producer"};
    int producers = 0;
    for (; ledger.can_grant(node, cpus(1), producer); ++producers) {
      ledger.lend(ledger.grant(node, cpus(1), producer), {"channel"}, max_workers);
    }
    EXPECT_EQ(producers, expected);
    EXPECT_TRUE(ledger.can_grant(node, cpus(1), {.job = "job", .shape = "consumer"}));
    EXPECT_FALSE(ledger.can_grant(node, cpus(1), {.job = "other", .shape = "consumer"}));
  }
}

TEST(Ledger, AWorkerWhoseActorWaitsForAChannelLendsToSiblingsToo) {
  Ledger ledger;
  const PoolId node = ledger.add_node(cpus(1));
  const GrantId actor = ledger.grant(node, {}, {.job = "job", .actor = "a", .serves = {"a"}});
  ledger.lend(ledger.grant(node, cpus(1), at_depth(1)), {"a"});
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), at_depth(1)));
  ledger.lend(actor, {"channel"}, 100);
  EXPECT_TRUE(ledger.can_grant(node, cpus(1), at_depth(1)));
  ledger.resume(actor);
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), at_depth(1)));
}

TEST(Ledger, TheLeastLoadedNodesAreThoseThatASearchOfAllFinds) {
  std::mt19937 random(3);
  Ledger ledger;
  std::vector<PoolId> nodes;
  nodes.reserve(12);
  for (int node = 0; node < 12; ++node) nodes.push_back(ledger.add_node(cpus(node % 4)));
  std::vector<GrantId> grants;
  for (int step = 0; step < 5000; ++step) {
    const Amounts amounts = cpus(static_cast<double>(random() % 5) / 2);
    const Claimant claimant = at_depth(static_cast<int>(1 + random() % 3));
    std::vector<PoolId> fitting;
    std::ranges::copy_if(nodes, std::back_inserter(fitting),
                         [&](PoolId node) { return ledger.can_grant(node, amounts, claimant); });
    std::ranges::stable_sort(fitting, {}, [&](PoolId node) { return ledger.load(node); });
    ASSERT_EQ(ledger.least_loaded(
                  amounts, claimant, [](PoolId) { return true; }, nodes.size()),
              fitting)
        << step;

    const auto choice = random() % 8;
    if (choice < 3 || grants.empty()) {
      if (!fitting.empty()) grants.push_back(ledger.grant(fitting.back(), amounts, claimant));
      continue;
    }
    std::swap(grants[random() % grants.size()], grants.back());
    if (choice == 3) ledger.lend(grants.back(), {});
    if (choice == 4) ledger.resume(grants.back());
    if (choice < 5) continue;
    ledger.release(grants.back());
    grants.pop_back();
  }
}

TEST(Ledger, TasksOfAnActorThatWaitForItDoNotLendToEachOther) {
  Ledger ledger;
  const PoolId node = ledger.add_node(cpus(1));
  const Claimant task{.job = "job", .depth = 2, .serves = {"parent"}};
  ledger.lend(ledger.grant(node, cpus(1), task), {"parent"});
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), task));
}

TEST(Ledger, ANodeInDebtAdmitsNothingUntilItIsRepaid) {
  Ledger ledger;
  const PoolId node = ledger.add_node(cpus(2));
  const GrantId lender = ledger.grant(node, cpus(1), at_depth(1));
  const GrantId sibling = ledger.grant(node, cpus(1), at_depth(1));
  ledger.lend(lender, {});
  const GrantId borrower = ledger.grant(node, cpus(1), at_depth(2));
  ledger.resume(lender);
  ledger.release(sibling);
  EXPECT_FALSE(ledger.can_grant(node, cpus(1), at_depth(1)));
  ledger.release(borrower);
  EXPECT_TRUE(ledger.can_grant(node, cpus(1), at_depth(1)));
}

TEST(Ledger, ARemovedBundleReturnsToItsNodeOnlyOnceItsWorkersAreGone) {
  Ledger ledger;
  const PoolId node = ledger.add_node(cpus(1));
  const PoolId bundle = ledger.open_bundle(ledger.grant(node, cpus(1), at_depth(1)));
  const GrantId worker = ledger.grant(bundle, cpus(1), at_depth(1));
  ledger.close_bundle(bundle);
  EXPECT_EQ(ledger.available(node).cpus, 0);
  ledger.release(worker);
  EXPECT_EQ(ledger.available(node), cpus(1));
}

TEST(Ledger, AnyOrderOfGrantsLoansAndReleasesLeavesTheNodeWhole) {
  const Amounts total = to_amounts({.cpus = 4, .gpus = 2, .memory_bytes = 100}, 0);
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    Ledger ledger;
    const PoolId node = ledger.add_node(total);
    std::vector<PoolId> pools{node};
    std::vector<GrantId> grants;
    for (int step = 0; step < 200; ++step) {
      const auto pick = [&random](std::size_t count) { return random() % count; };
      const Amounts amounts = to_amounts({.cpus = 0.5 * static_cast<double>(pick(4)),
                                          .gpus = 0.25 * static_cast<double>(pick(2)),
                                          .memory_bytes = pick(10)},
                                         0);
      const Claimant claimant = at_depth(static_cast<int>(pick(4)));
      const PoolId pool = pools[pick(pools.size())];
      const std::size_t choice = pick(6);
      if (choice < 3 && ledger.can_grant(pool, amounts, claimant)) {
        const GrantId grant = ledger.grant(pool, amounts, claimant);
        choice == 0 && pool == node ? pools.push_back(ledger.open_bundle(grant))
                                    : grants.push_back(grant);
      } else if (choice == 0 && pool != node) {
        ledger.close_bundle(pool);
        std::erase(pools, pool);
      } else if (!grants.empty()) {
        const GrantId grant = grants[pick(grants.size())];
        choice == 3 ? ledger.lend(grant, {}) : ledger.resume(grant);
        if (choice == 5 && std::erase(grants, grant) == 1) ledger.release(grant);
      }
      ASSERT_LE(ledger.available(node).cpus, total.cpus) << seed;
      ASSERT_GE(ledger.available(node).gpus, 0) << seed;
    }
    for (const GrantId grant : grants) ledger.release(grant);
    for (const PoolId pool : std::span(pools).subspan(1)) ledger.close_bundle(pool);
    ASSERT_EQ(ledger.available(node), total) << seed;
  }
}

TEST(Arrangement, FindsAFitThatTheFirstChoiceMisses) {
  Ledger ledger;
  const std::vector nodes{ledger.add_node(cpus(4)), ledger.add_node(cpus(3))};
  const std::vector<BundleRequest> bundles{{cpus(2), nodes}, {cpus(3), nodes}, {cpus(2), nodes}};
  const std::vector<Allocation> allocations =
      arrange(ledger, bundles, Strategy::pack, {}).value_or(std::vector<Allocation>{});
  ASSERT_EQ(allocations.size(), 3U);
  EXPECT_EQ(allocations[1].node, nodes[1]);
}

TEST(Arrangement, ThatFailsHoldsNothing) {
  Ledger ledger;
  std::vector<PoolId> nodes(30);
  for (PoolId& node : nodes) node = ledger.add_node(cpus(1));
  EXPECT_FALSE(
      arrange(ledger, std::vector(31, BundleRequest{cpus(1), nodes}), Strategy::spread, {}));
  for (const PoolId node : nodes) EXPECT_EQ(ledger.available(node), cpus(1));
}

}  // namespace
}  // namespace tuned::runtime
