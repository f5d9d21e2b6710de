// What must hold of placement whatever happens, tried with seeded random events.
#include <gmock/gmock.h>

#include <list>
#include <random>

#include "tests/runtime/head/scheduler/stream.hpp"

namespace tuned::runtime {
namespace {

using Ask = Simulation::Ask;
using Owner = Simulation::Owner;
using ::testing::HasSubstr;

TEST(PlacingAtRandom, SharesConvergeToWeights) {
  for (unsigned seed = 0; seed < 10; ++seed) {
    std::mt19937 random(seed);
    Simulation sim;
    std::vector<int> weights(2 + random() % 3);
    for (int& weight : weights) weight = 1 + static_cast<int>(random() % 4);
    for (const int weight : weights) sim.add_node("n" + std::to_string(random()), cpus(2 * weight));
    std::list<Stream> streams;
    std::vector<Stream*> all;
    for (const int weight : weights) {
      const std::string user = "user" + std::to_string(all.size());
      sim.add_user(user, weight);
      all.push_back(
          &streams.emplace_back(sim, sim.job(user), one(static_cast<Work>(random() % 4), cpus(1))));
    }
    pass_lengths(2, all);
    for (std::size_t i = 0; i < all.size(); ++i)
      EXPECT_EQ(all[i]->running().size(), 2 * weights[i]) << "seed " << seed;
  }
}

/// Any three of the nodes can hold it.
Ask random_ask(std::mt19937& random) {
  const auto amounts = [&] {
    return Amounts{
        .cpus = static_cast<std::int64_t>(random() % 9) * Amounts::one / 2,
        .gpus = random() % 5 == 0 ? Amounts::one / static_cast<std::int64_t>(1 + random() % 2) : 0,
        .memory_bytes = static_cast<std::int64_t>(random() % 3)};
  };
  Ask ask = one(static_cast<Work>(random() % 4), amounts());
  if (ask.work == Work::actor || ask.work == Work::task) return ask;
  for (auto more = random() % 3; more > 0; --more) ask.bundles.push_back(amounts());
  ask.strategy =
      std::array{Strategy::pack, Strategy::spread, Strategy::strict_spread}.at(random() % 3);
  return ask;
}

/// False where nothing is placed.
bool end_one(Simulation& sim, std::mt19937& random) {
  std::vector<std::string> placed;
  for (const auto& [id, thing] : sim.things()) {
    if (thing.is_placed) placed.push_back(id);
  }
  if (!placed.empty()) sim.end(placed[random() % placed.size()]);
  return !placed.empty();
}

void replace_node(Simulation& sim, const std::string& node, const Amounts& total) {
  const auto before = sim.things();
  sim.lose_node(node);
  for (const auto& [id, thing] : before) {
    if (thing.node == node) sim.end(id);
  }
  sim.add_node(node, total);
}

/// The actors and tasks that have a worker.
std::vector<std::string> at_work(const Simulation& sim) {
  std::vector<std::string> working;
  for (const auto& [id, thing] : sim.things()) {
    if (!thing.worker.empty() && thing.ask.work != Work::trial) working.push_back(id);
  }
  return working;
}

/// As long as time places more, it has not come to rest.
void tick_until_at_rest(Simulation& sim) {
  const auto placed = [&] {
    return std::ranges::count_if(sim.things(),
                                 [](const auto& thing) { return thing.second.is_placed; });
  };
  for (std::ptrdiff_t before = -1; before != placed();) {
    before = placed();
    for (int tick = 0; tick < 40; ++tick) sim.tick();
  }
}

TEST(PlacingAtRandom, NothingIsOverGrantedAllIsPlacedAndAllIsFreeAfterwards) {
  const Amounts total{.cpus = 4 * Amounts::one, .gpus = Amounts::one, .memory_bytes = 4};
  for (unsigned seed = 0; seed < 20; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Simulation sim;
    for (const char* name : {"0", "1", "2", "3"}) sim.add_node(name, total);
    const std::vector owners{sim.job("ann"), sim.job("ann"), sim.job("bob"), sim.job("cy")};
    for (int step = 0; step < 200; ++step) {
      const auto choice = random() % 40;
      if (choice < 20) {
        sim.ask(owners[random() % owners.size()], random_ask(random));
      } else if (choice < 35) {
        end_one(sim, random);
      } else if (choice < 37 && !sim.things().empty()) {
        sim.end(std::string(sim.things().rbegin()->first));
      } else if (choice < 39) {
        sim.tick();
      } else {
        replace_node(sim, std::to_string(random() % 4), total);
        static_cast<void>(sim.why({Simulation::admin}));
      }
      for (const auto& [node, used] : sim.in_use()) ASSERT_TRUE(could_hold(total, used)) << step;
    }
    while (end_one(sim, random)) {
    }
    ASSERT_TRUE(sim.things().empty());
    for (const Owner& owner : owners) {
      EXPECT_EQ(from_proto(sim.usage(owner).holds()), Amounts());
      EXPECT_EQ(sim.usage(owner).waiting(), 0U);
    }
    EXPECT_TRUE(sim[sim.ask(owners[0], {Work::group, std::vector(4, total)})].is_placed);
  }
}

/// Nested work lends and borrows at random. Then all stands still, as if every holder lasted.
TEST(PlacingAtRandom, WhatIsFreeIsNotHeldBackForEver) {
  const Amounts total{.cpus = 4 * Amounts::one, .gpus = 2 * Amounts::one, .memory_bytes = 100};
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    Simulation sim;
    for (const char* name : {"0", "1", "2"}) sim.add_node(name, total);
    const std::vector jobs{sim.job("ann"), sim.job("ann"), sim.job("bob")};
    for (int step = 0; step < 80; ++step) {
      const std::vector<std::string> working = at_work(sim);
      const auto choice = working.empty() ? 0 : random() % 20;
      const std::string some = working.empty() ? "" : working[random() % working.size()];
      if (choice < 9) {
        sim.ask(choice < 5 ? jobs[random() % jobs.size()] : sim.inside(some), random_ask(random));
      } else if (choice < 13) {
        sim.end(some);
      } else if (choice < 17) {
        sim.lend(some);
      } else if (choice < 19) {
        sim.resume(some);
      } else {
        sim.tick();
      }
    }
    tick_until_at_rest(sim);
    const proto::Reply waiting = sim.why({Simulation::admin});
    for (const proto::WaitRow& row : waiting.waits()) {
      EXPECT_THAT(row.reason(), testing::Not(HasSubstr("is kept for it")));
    }
  }
}

}  // namespace
}  // namespace tuned::runtime
