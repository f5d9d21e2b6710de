// Whose turn it is, and what those who wait are told.
#include <gmock/gmock.h>

#include "tests/runtime/head/scheduler/placing.hpp"

namespace tuned::runtime {
namespace {

using ::testing::HasSubstr;

TEST_F(Placing, ASecondUserGetsHalfWithinOneTrialLength) {
  add_nodes(4, 4);
  Stream first(sim, search("ann"));
  ASSERT_EQ(first.running().size(), 16U);
  Stream second(sim, search("bob"));
  for (int length = 0; length < 3; ++length) {
    pass_lengths(1, {&first, &second});
    EXPECT_EQ(second.running().size(), 8U);
    EXPECT_EQ(first.running().size(), 8U);
  }
}

TEST_F(Placing, SharesAreAmongUsersAndThenAmongTheirOwners) {
  add_nodes(2, 4);
  const Owner job = sim.job("ann");
  Stream experiment(sim, sim.experiment(job));
  Stream actors(sim, job, one(Work::actor, cpus(1)));
  Stream other(sim, search("bob"));
  pass_lengths(2, {&experiment, &actors, &other});
  EXPECT_EQ(other.running().size(), 4U);
  EXPECT_EQ(actors.running().size(), 2U);
  // A trial counts once, though it is a group and a worker.
  EXPECT_EQ(from_proto(sim.usage(experiment.owner()).holds()), cpus(2));
  EXPECT_EQ(sim.usage(experiment.owner()).waiting(), 1U);
}

TEST_F(Placing, AUsersShareIsThatOfTheResourceThatTheyHoldMostOf) {
  sim.add_node("only", {.cpus = 12 * Amounts::one, .memory_bytes = 12});
  Stream light(sim, search("ann"));
  Stream heavy(sim, search("bob"), one(Work::trial, {.cpus = Amounts::one, .memory_bytes = 2}));
  pass_lengths(2, {&light, &heavy});
  EXPECT_EQ(light.running().size(), 8U);
  EXPECT_EQ(heavy.running().size(), 4U);
}

TEST_F(Placing, OnOneCpuUsersTakeTurnsByWeightAndANameThatReturnsHasItsNewWeight) {
  add_nodes(1, 1);
  Stream ann(sim, search("ann"));
  for (const int weight : {3, 1}) {
    sim.add_user("bob", weight);
    Stream bob(sim, search("bob"));
    const int before = ann.started();
    pass_lengths(40, {&ann, &bob});
    EXPECT_NEAR(ann.started() - before, 40.0 / (1 + weight), 1);
    sim.remove_user("bob");
  }
}

TEST_F(Placing, WhatIsBorrowedIsChargedOnceAndPassesThoseWhoseTurnItIs) {
  add_nodes(1, 1);
  const Owner ann = sim.job("ann");
  const std::string parent = sim.ask(ann, one(Work::task, cpus(1)));
  const std::string other = sim.ask(sim.job("bob"), one(Work::task, cpus(1)));
  const std::string child = sim.ask(sim.inside(parent), one(Work::task, cpus(1)));
  sim.lend(parent);
  EXPECT_TRUE(sim[child].is_placed);
  EXPECT_EQ(from_proto(sim.usage(ann).holds()), cpus(1));
  sim.end(parent);
  EXPECT_EQ(from_proto(sim.usage(ann).holds()), cpus(1));
  sim.end(child);
  EXPECT_EQ(from_proto(sim.usage(ann).holds()), Amounts());
  EXPECT_TRUE(sim[other].is_placed);
}

TEST_F(Placing, AnActorThatIsWaitedForAtAnyRemovePassesOthersLikeIt) {
  add_nodes(1, 1);
  const Owner ann = sim.job("ann");
  const std::string task = sim.ask(ann, one(Work::task, cpus(1)));
  sim.add_node("far", {});
  Ask far = one(Work::actor, {});
  far.placement.set_node("far");
  const std::string between = sim.ask(ann, far);
  const std::string first = sim.ask(ann, one(Work::actor, cpus(1)));
  const std::string second = sim.ask(ann, one(Work::actor, cpus(1)));
  sim.lend(task, {between});
  sim.lend(between, {second});
  EXPECT_TRUE(sim[second].is_placed);
  EXPECT_FALSE(sim[first].is_placed);
}

TEST_F(Placing, LeasesAreRecalledUntilSharesAreEvenAndNoFurther) {
  add_nodes(2, 2);
  Stream ann(sim, sim.job("ann"), one(Work::task, cpus(1)));
  EXPECT_EQ(ann.recalled(), 0);
  Stream bob(sim, sim.job("bob"), one(Work::task, cpus(1)));
  EXPECT_EQ(ann.recalled(), 4);  // Nobody knows whose task will end first.
  pass_lengths(1, {&ann, &bob});
  sim.tick();
  EXPECT_EQ(bob.running().size(), 2U);
  EXPECT_EQ(ann.recalled() + bob.recalled(), 0);
}

TEST_F(Placing, ALeaseIsNotRecalledForWhatItsResourcesWouldNotHelp) {
  sim.add_node("gpu", {.cpus = 4 * Amounts::one, .gpus = Amounts::one});
  const Owner bob = sim.job("bob");
  const Ask gpu = one(Work::actor, {.cpus = Amounts::one, .gpus = Amounts::one});
  sim.ask(sim.job("cy"), gpu);
  Stream tasks(sim, sim.job("ann"), one(Work::task, cpus(1)));
  sim.ask(bob, gpu);
  sim.ask(bob, one(Work::actor, cpus(4)));
  sim.ask(bob, one(Work::actor, cpus(5)));
  sim.tick();
  EXPECT_EQ(tasks.recalled(), 0);
}

TEST_F(Placing, WhyNamesAnotherUsersHoldingsByUserAndAmountAlone) {
  add_nodes(1, 2);
  Stream ann(sim, search("ann"));
  Stream bob(sim, search("bob"));
  const proto::Reply seen = sim.why(bob.owner());
  ASSERT_EQ(seen.waits_size(), 1);
  EXPECT_EQ(seen.waits(0).kind(), "trial");
  EXPECT_EQ(seen.waits(0).id(), sim[bob.waiting()].scope);
  EXPECT_EQ(seen.waits(0).reason(), "resources are busy: it needs 1 CPU");
  proto::Holder expected;
  expected.set_user("ann");
  *expected.mutable_amounts() = to_proto(cpus(2));
  EXPECT_EQ(seen.waits(0).holders().at(0).SerializeAsString(), expected.SerializeAsString());
  EXPECT_THROW(sim.why(bob.owner(), ann.owner().scope), std::runtime_error);

  const proto::Reply all = sim.why({Simulation::admin});
  ASSERT_EQ(all.waits_size(), 2);
  EXPECT_EQ(all.waits(1).holders().at(0).id(), ann.owner().scope);
  EXPECT_THAT(reason(ann.owner(), ann.owner().scope), HasSubstr("it is the turn of bob"));
}

TEST_F(Placing, WhyTellsOfHoldingBackOfGroupsAndOfLabels) {
  add_nodes(1, 2);
  Stream ann(sim, search("ann"));
  const Owner bob = sim.job("bob");
  const std::string group = sim.ask(bob, group_of(2));
  Ask member = one(Work::actor, cpus(1));
  member.placement.set_group(group);
  EXPECT_THAT(reason(bob, sim.ask(bob, member)), HasSubstr("waits for its placement group"));
  while (ann.running().size() == 2) ann.end_oldest();
  EXPECT_THAT(reason(bob, group), HasSubstr("on n0 is kept for it"));
  EXPECT_THAT(reason(ann.owner(), {}), HasSubstr("held back for a larger request of bob"));

  Ask labelled = one(Work::actor, {});
  labelled.placement.add_labels()->set_name("disk");
  EXPECT_THAT(reason(bob, sim.ask(bob, labelled)), HasSubstr("no live node has the label disk="));
  EXPECT_THAT(reason(bob, sim.ask(bob, one(Work::actor, cpus(3)))), HasSubstr("n0, has 2 CPUs"));
}

}  // namespace
}  // namespace tuned::runtime
