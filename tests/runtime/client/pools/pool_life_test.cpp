#include "runtime/client/pools/pool_life.hpp"

#include "tests/support/errors.hpp"

namespace tuned::runtime {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using MemberId = PoolLife::MemberId;

const Error crash(ErrorCode::unavailable, "it crashed");

NodeOffer node(const std::string& name, const Resources& total = {.cpus = 4}, Variables vars = {}) {
  return {.id = name, .name = name, .total = to_amounts(total, 0), .variables = std::move(vars)};
}

int actors_on(const NodeOffer& offer, const PoolOptions& options) {
  return PoolSizes(options).share_of(offer).actors;
}

template <class Action>
std::vector<Action> only(const PoolLife::Actions& actions) {
  std::vector<Action> found;
  for (const PoolLife::Action& action : actions) {
    if (const auto* wanted = std::get_if<Action>(&action)) found.push_back(*wanted);
  }
  return found;
}

TEST(PoolSizes, WithoutANumberANodeGetsAsManyAsFit) {
  const NodeOffer large =
      node("a", {.cpus = 8, .gpus = 2, .memory_bytes = 100, .custom = {{"disks", 2.5}}});
  EXPECT_EQ(actors_on(large, {}), 1);
  EXPECT_EQ(actors_on(large, {.resources = {.cpus = 1.5}}), 5);
  EXPECT_EQ(actors_on(large, {.resources = {.cpus = 1, .memory_bytes = 30}}), 3);
  EXPECT_EQ(actors_on(large, {.resources = {.gpus = 0.4}}), 4);
  EXPECT_EQ(actors_on(large, {.resources = {.gpus = 2}}), 1);
  EXPECT_EQ(actors_on(large, {.resources = {.custom = {{"tapes", 1}}}}), 0);
  EXPECT_EQ(actors_on(large, {.actors = NodeResource{"disks"}}), 2);
  EXPECT_EQ(actors_on(large, {.placement = {.labels = {{"zone", "north"}}}}), 0);
}

TEST(PoolSizes, ANodeWithNoCpusGetsActorsOnlyWhereItOrThePlacementSaysSo) {
  const NodeOffer head = node("head", {.cpus = 0}, {{"N", "2"}});
  EXPECT_EQ(actors_on(head, {.actors = 3}), 0);
  EXPECT_EQ(actors_on(head, {.actors = NodeVariable{"OTHER", 3}}), 0);
  EXPECT_EQ(actors_on(head, {.actors = NodeVariable{"N"}}), 2);
  EXPECT_EQ(actors_on(head, {.actors = 3, .placement = {.node = "head"}}), 3);
}

TEST(PoolSizes, AValueThatIsNoCountIsAProblemThatDoesNotShowIt) {
  const PoolSizes sizes({.actors = NodeVariable{"N", 1}});
  for (const char* value : {"", "-7", "+7", "7.5", " 7", "7x", "0x7", "70000", "77777777777"}) {
    const NodeShare share = sizes.share_of(node("a", {.cpus = 1}, {{"N", value}}));
    EXPECT_EQ(share.actors, 0) << value;
    EXPECT_THAT(share.problem, HasSubstr("N on a is not a whole number")) << value;
    EXPECT_THAT(share.problem, Not(HasSubstr("7")));
  }
  EXPECT_EQ(sizes.share_of(node("a", {.cpus = 1}, {{"N", "0"}})).problem, "");
  EXPECT_EQ(sizes.share_of(node("a")).actors, 1);
}

TEST(PoolSizes, WhatANodeAsksForAndCannotHaveIsAProblem) {
  const NodeOffer eager = node("a", {.cpus = 2}, {{"N", "5"}});
  const NodeShare cut =
      PoolSizes({.actors = NodeVariable{"N"}, .resources = {.cpus = 1}}).share_of(eager);
  EXPECT_EQ(cut.actors, 2);
  EXPECT_THAT(cut.problem, HasSubstr("room for only 2"));
  const PoolSizes both({.actors = NodeVariable{"N"}, .max_concurrency = NodeVariable{"JOBS"}});
  EXPECT_THAT(both.share_of(eager).problem, HasSubstr("JOBS on a is not set"));
  EXPECT_EQ(both.share_of(node("b")).problem, "");
}

TEST(PoolSizes, OptionsThatMakeNoSenseAreRefusedByName) {
  const auto refuses = [](const PoolOptions& options, const std::string& words) {
    return testing::throws(ErrorCode::invalid_argument, words, [&] { return PoolSizes(options); });
  };
  EXPECT_TRUE(refuses({.actors = 0}, "actors"));
  EXPECT_TRUE(refuses({.actors = NodeVariable{"N", -1}}, "actors"));
  EXPECT_TRUE(refuses({.max_concurrency = NodeResource{}}, "max_concurrency"));
  EXPECT_TRUE(refuses({.resources = {.gpus = 1.5}}, "gpus"));
  EXPECT_TRUE(refuses({.placement = {.bundle = 0}}, "group"));
  EXPECT_TRUE(refuses({.max_restarts = -1}, "max_restarts"));
  EXPECT_TRUE(refuses({.max_waiting_calls = 0}, "max_waiting_calls"));
}

TEST(PoolLife, CallsGoRoundTheNodesAndTheirActorsBeforeAnyGetsASecond) {
  PoolLife life(PoolSizes({.actors = 2, .max_concurrency = 2}), 0);
  std::map<MemberId, std::string> names;
  for (const auto& start : only<PoolLife::Start>(life.on_nodes({node("a"), node("b")}))) {
    names[start.member] = start.node + std::to_string(names.size());
    life.set_ready(start.member, true);
  }
  std::string order;
  while (const std::optional<MemberId> member = life.least_busy()) {
    order += names.at(*member);
    life.on_call_sent(*member);
  }
  EXPECT_EQ(order, "a0b2a1b3a0b2a1b3");
  life.on_call_ended(names.rbegin()->first, true);
  EXPECT_EQ(life.least_busy(), names.rbegin()->first);
}

TEST(PoolLife, OnlyCrashesInARowCostAnActorItsPlace) {
  PoolLife life(PoolSizes({}), 1);
  const MemberId member = only<PoolLife::Start>(life.on_nodes({node("a")})).at(0).member;
  for (const bool answered : {true, true, false}) {
    EXPECT_TRUE(life.on_crash(member, crash).empty());
    life.on_call_sent(member);
    life.on_call_ended(member, answered);
  }
  EXPECT_EQ(only<PoolLife::Release>(life.on_crash(member, crash)).size(), 1U);
  EXPECT_TRUE(only<PoolLife::Start>(life.on_nodes({node("a")})).empty());
  EXPECT_TRUE(life.fault());
  EXPECT_EQ(only<PoolLife::Start>(life.on_nodes({node("a"), node("b")})).size(), 1U);
  EXPECT_FALSE(life.fault());
}

TEST(PoolLife, AnActorThatWentWithItsNodeIsNoFault) {
  PoolLife life(PoolSizes({}), 0);
  const MemberId member = only<PoolLife::Start>(life.on_nodes({node("a")})).at(0).member;
  EXPECT_EQ(only<PoolLife::ListNodes>(life.on_dead(member, crash)).size(), 1U);
  EXPECT_FALSE(life.fault());
  EXPECT_THAT(only<PoolLife::Warn>(life.on_nodes({})).at(0).text, HasSubstr("waits for a node"));
  EXPECT_FALSE(life.fault());
  EXPECT_TRUE(life.on_nodes({}).empty());
}

}  // namespace
}  // namespace tuned::runtime
