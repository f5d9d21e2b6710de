// Holding resources back, so that small requests do not starve large ones.
#include <gmock/gmock.h>

#include "tests/runtime/head/scheduler/placing.hpp"

namespace tuned::runtime {
namespace {

TEST(LargeRequests, AreNotStarvedByAnyKindOfSmallOnesOfAnyone) {
  const std::vector<Ask> larges{group_of(4),
                                group_of(4, Strategy::spread),
                                group_of(2, Strategy::strict_pack),
                                group_of(2, Strategy::strict_spread),
                                one(Work::actor, cpus(2)),
                                one(Work::task, cpus(2)),
                                one(Work::trial, cpus(2))};
  for (const Ask& large : larges) {
    for (const Work small : {Work::trial, Work::task, Work::actor, Work::group}) {
      for (const std::string whose : {"another user", "another job", "the same job"}) {
        Simulation sim;
        sim.add_node("a", cpus(2));
        sim.add_node("b", cpus(2));
        Stream stream(sim, sim.job("ann"), one(small, cpus(1)));
        const Owner owner = whose == "the same job"
                                ? stream.owner()
                                : sim.job(whose == "another job" ? "ann" : "bob");
        const std::string id = sim.ask(owner, large);
        pass_lengths(3, {&stream});
        EXPECT_TRUE(sim[id].is_placed)
            << &large - larges.data() << ", " << static_cast<int>(small) << ", " << whose;
      }
    }
  }
}

TEST_F(Placing, AGroupWaitsOutTrialsThatTakeHours) {
  add_nodes(1, 4);
  Stream trials(sim, search("ann"));
  const std::string group = sim.ask(sim.job("bob"), group_of(4));
  for (int ended = 0; ended < 8 && !sim[group].is_placed; ++ended) {
    tick(500);
    trials.end_oldest();
  }
  EXPECT_TRUE(sim[group].is_placed);
}

TEST_F(Placing, ALargeRequestIsNotStarvedInsideABundle) {
  add_nodes(1, 3);
  const Owner ann = sim.job("ann");
  Ask ask = one(Work::actor, cpus(1));
  ask.placement.set_group(sim.ask(ann, one(Work::group, cpus(3))));
  Stream small(sim, ann, ask);
  ask.bundles = {cpus(3)};
  const std::string large = sim.ask(ann, ask);
  pass_lengths(2, {&small});
  EXPECT_TRUE(sim[large].is_placed);
}

TEST_F(Placing, ABrokenGroupIsRepairedThoughItHoldsMoreThanTheOthers) {
  add_nodes(3, 2);
  const std::string group = sim.ask(sim.job("bob"), {Work::group, {cpus(2), cpus(2)}});
  Stream trials(sim, search("ann"));
  sim.lose_node("n0");
  ASSERT_FALSE(sim[group].is_placed);
  pass_lengths(3, {&trials});
  EXPECT_TRUE(sim[group].is_placed);
}

TEST_F(Placing, NothingIsHeldBackForWhatALastingActorIsInTheWayOf) {
  add_nodes(1, 4);
  const std::string actor = sim.ask(sim.job("cy"), one(Work::actor, cpus(1)));
  Stream trials(sim, search("ann"));
  const std::string group = sim.ask(sim.job("bob"), group_of(4));
  pass_lengths(5, {&trials});
  EXPECT_EQ(trials.running().size(), 3U);
  sim.end(actor);
  pass_lengths(2, {&trials});
  EXPECT_TRUE(sim[group].is_placed);
}

TEST(LargeRequests, HoldNothingBackWhereALastingActorHasBorrowedWhatTheyLack) {
  for (const bool is_lender_waiting : {false, true}) {
    Simulation sim;
    sim.add_node("only", cpus(4));
    const Owner ann = sim.job("ann");
    const std::string lender = sim.ask(ann, one(Work::actor, cpus(1)));
    sim.lend(lender);
    const std::string borrower = sim.ask(sim.inside(lender), one(Work::actor, cpus(1)));
    if (!is_lender_waiting) sim.resume(lender);
    const std::string large = is_lender_waiting
                                  ? sim.ask(sim.inside(lender), one(Work::actor, cpus(4)))
                                  : sim.ask(ann, one(Work::actor, cpus(3)));
    const std::string small = sim.ask(ann, one(Work::group, cpus(1)));
    EXPECT_TRUE(sim[small].is_placed) << is_lender_waiting;
    sim.end(small);
    sim.end(borrower);
    EXPECT_TRUE(sim[large].is_placed);
  }
}

TEST_F(Placing, ALargeRequestIsNotStarvedOnANodeThatIsInDebt) {
  add_nodes(1, 6);
  const Owner ann = sim.job("ann");
  const std::string lender = sim.ask(ann, one(Work::actor, cpus(2)));
  sim.lend(lender);
  sim.ask(sim.inside(lender), one(Work::actor, cpus(2)));
  sim.resume(lender);
  Stream trials(sim, ann);
  const std::string large = sim.ask(ann, one(Work::actor, cpus(2)));
  pass_lengths(3, {&trials});
  EXPECT_TRUE(sim[large].is_placed);
}

TEST_F(Placing, AQueueOfTasksHoldsNothingBackWhereOnlyItsOwnLeasesAreInItsWay) {
  add_nodes(1, 3);
  const Stream tasks(sim, sim.job("ann"), one(Work::task, cpus(2)));
  EXPECT_TRUE(sim[sim.ask(tasks.owner(), one(Work::actor, cpus(1)))].is_placed);
}

/// Two GPUs, of each of which one holder has half.
class HalfUsedGpus : public Placing {
 protected:
  static Ask halves(Work work, int count) { return one(work, {.gpus = count * Amounts::one / 2}); }

  void hold_as(Work work) {
    sim.add_node("only", {.gpus = 2 * Amounts::one});
    first = sim.ask(ann, halves(work, 1));
    const std::string filler = sim.ask(ann, halves(Work::group, 1));
    second = sim.ask(ann, halves(work, 1));
    sim.end(filler);
  }

  Owner ann = sim.job("ann");
  std::string first, second;
};

TEST_F(HalfUsedGpus, AreNotHeldBackForAWholeOneWhereTheHoldersLast) {
  hold_as(Work::actor);
  const std::string whole = sim.ask(ann, halves(Work::actor, 2));
  ASSERT_FALSE(sim[whole].is_placed);
  EXPECT_TRUE(sim[sim.ask(ann, halves(Work::actor, 1))].is_placed);
}

TEST_F(HalfUsedGpus, AreRecalledFromTasksForAWholeOne) {
  hold_as(Work::task);
  const std::string whole = sim.ask(sim.job("bob"), halves(Work::actor, 2));
  EXPECT_TRUE(sim[first].is_recalled && sim[second].is_recalled);
  sim.end(second);
  EXPECT_TRUE(sim[whole].is_placed);
}

TEST_F(HalfUsedGpus, AreNoLongerHeldBackOnceTheHoldersProveToLast) {
  hold_as(Work::task);
  sim.ask(ann, halves(Work::actor, 2));
  const std::string half = sim.ask(ann, halves(Work::actor, 1));
  ASSERT_FALSE(sim[half].is_placed);
  tick(2);
  EXPECT_TRUE(sim[half].is_placed);
}

TEST_F(Placing, WhatWaitsForATrialsBundleLeavesOnceAnActorHasTakenThatByNumber) {
  add_nodes(1, 2);
  sim.add_node("far", cpus(1));
  const Owner trial = sim.inside(sim.ask(search("ann"), {Work::trial, {cpus(0), cpus(2)}}));
  const std::string task = sim.ask(trial, one(Work::task, cpus(2)));
  Ask by_number = one(Work::actor, cpus(2));
  by_number.placement.set_bundle(1);
  sim.ask(trial, by_number);
  const std::string anywhere = sim.ask(trial, one(Work::actor, cpus(1)));
  ASSERT_FALSE(sim[anywhere].is_placed);
  sim.end(task);
  EXPECT_EQ(sim[anywhere].node, "far");
}

TEST_F(Placing, ALeaseWithoutAnOwnerIsRefused) {
  add_nodes(1, 1);
  const Owner ann = sim.job("ann");
  proto::ToHead message;
  proto::RequestLease& lease = *message.mutable_request_lease();
  lease.set_id(std::string(32, 'f'));
  lease.mutable_demand()->set_scope(ann.scope);
  *lease.mutable_demand()->mutable_amounts() = to_proto(cpus(1));
  sim.request(ann.peer, message);
  EXPECT_EQ(from_proto(sim.usage(ann).holds()), Amounts());
}

TEST_F(Placing, HoldingBackEndsWhereAHolderOutlastsItsLikes) {
  add_nodes(1, 2);
  Stream trials(sim, search("ann"));
  sim.ask(trials.owner(), group_of(2));
  trials.end_oldest();
  trials.end_oldest();
  ASSERT_EQ(trials.running().size(),
            1U);  // It may be waiting for the next in a way that nobody sees.
  tick(2);
  EXPECT_TRUE(sim[trials.waiting()].is_placed);
}

TEST_F(Placing, WhatAHolderWaitsForMayTakeWhatIsHeldBack) {
  add_nodes(1, 2);
  Stream tasks(sim, sim.job("ann"), one(Work::task, cpus(1)));
  const std::string group = sim.ask(tasks.owner(), group_of(2));
  tasks.end_oldest();
  tasks.end_oldest();
  const std::string parent = tasks.running().at(0);
  const std::string child = sim.ask(sim.inside(parent), one(Work::actor, cpus(2)));
  sim.lend(parent);
  EXPECT_TRUE(sim[child].is_placed);
  sim.end(child);
  sim.end(parent);
  EXPECT_TRUE(sim[group].is_placed);
}

TEST_F(Placing, AUserWhoHasTheirShareGetsNoMoreByAskingForMuchAtOnce) {
  add_nodes(1, 4);
  const Owner bob = sim.job("bob");
  sim.ask(bob, one(Work::actor, cpus(2)));
  Stream trials(sim, search("ann"));
  const std::string more = sim.ask(bob, one(Work::actor, cpus(2)));
  pass_lengths(10, {&trials});
  EXPECT_FALSE(sim[more].is_placed);
  EXPECT_EQ(trials.running().size(), 2U);
}

TEST(LargeRequests, OneAfterAnotherLeaveTheOthersTheirShareOfTheTime) {
  for (const int size : {2, 3, 5, 8}) {
    Simulation sim;
    sim.add_node("only", cpus(8));
    Stream small(sim, sim.job("ann"));
    Stream large(sim, sim.job("bob"), one(Work::trial, cpus(size)));
    std::map<std::string, int> ages;
    double small_time = 0;
    double large_time = 0;
    for (int now = 0; now < 200; ++now) {
      small_time += static_cast<double>(small.running().size());
      large_time += size * static_cast<double>(large.running().size());
      sim.tick();
      for (const std::string& id : std::deque(large.running())) {
        if (++ages[id] == 10) large.end(id);
      }
      pass_lengths(1, {&small});
      large.refill();
    }
    EXPECT_NEAR(large_time / (large_time + small_time), 0.5, 0.13) << size;
  }
}

}  // namespace
}  // namespace tuned::runtime
