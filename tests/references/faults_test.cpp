// References on a shared cluster, through the ends of programs and of the head.
#include "runtime/remote/ticket.hpp"
#include "tests/references/objects.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

using ::testing::ElementsAre;

class ReferenceFaults : public ::testing::Test {
 protected:
  ~ReferenceFaults() override {
    if (HasFailure()) std::cerr << daemons.logs();
  }

  /// A second job, which ends with end().
  struct Giver {
    Cluster cluster;
    void end() const { detail::Access::of(cluster)->connection->leave(); }
  };
  [[nodiscard]] Giver giver() const {
    const runtime::Ticket ticket = runtime::Ticket::read(daemons.ticket());
    static auto* const kept = new std::vector<Cluster>;  // Connections last as long as a process.
    return {kept->emplace_back(std::make_shared<const detail::Context>(detail::Context{
        .connection = std::make_shared<detail::Connection>(ticket.head, ticket.keys)}))};
  }

  TestCluster daemons;
  const Cluster cluster = connect(daemons.ticket());
  const TemporaryFolder folder;
};

TEST_F(ReferenceFaults, ASmallRefAndALargeOneLiveWithADetachedActorAfterTheirGiverHasEnded) {
  const auto keeper =
      cluster.spawn<Keeper>({.name = "keeper", .placement = {.node = "b"}, .detached = true});
  const Giver job = giver();
  const Ref<Block> unsent = job.cluster.put(block_of(0));
  const Blocks blocks{job.cluster.put(Block{1}), job.cluster.put(block_of(2)),
                      job.cluster.submit({.placement = {.node = "a"}}, make_block, 3).get()};
  const std::vector<Watched> watched{{cluster, unsent}, {cluster, blocks[1]}, {cluster, blocks[2]}};
  job.cluster.find<Keeper>("keeper").call<&Keeper::keep>(blocks).get();
  job.end();

  EXPECT_TRUE(watched[0].goes());
  EXPECT_THAT(firsts_in(cluster, keeper), ElementsAre(1, 2, 3));
  keeper.call<&Keeper::clear>().get();
  EXPECT_TRUE(watched[1].goes() && watched[2].goes());
}

TEST_F(ReferenceFaults, ADetachedActorRestartsWithTheArgumentsOfAProgramThatHasEnded) {
  const Giver job = giver();
  static_cast<void>(
      job.cluster.spawn<Keeper>({.name = "keeper", .max_restarts = 1, .detached = true},
                                Blocks{job.cluster.put(block_of(5))}));
  job.end();
  const auto keeper = cluster.find<Keeper>("keeper");
  keeper.call<&Keeper::clear>().get(patience);
  let_frees_happen(cluster);
  wait_all(std::array{keeper.call<&Keeper::crash>()});
  EXPECT_THAT(firsts_in(cluster, keeper), ElementsAre(5));
}

TEST_F(ReferenceFaults, AnUnnamedActorEndsWithItsJobThoughADetachedOneHoldsIt) {
  using Counters = Shelf<Actor<Counter>>;
  const auto shelf = cluster.spawn<Counters>({.name = "shelf", .detached = true});
  const Giver job = giver();
  const auto counter = job.cluster.spawn<Counter>({});
  job.cluster.find<Counters>("shelf").call<&Counters::keep>(counter).get();
  job.end();
  const Actor<Counter> kept = shelf.call<&Counters::give>().get();
  EXPECT_TRUE(
      throws(ErrorCode::unavailable, "ended", [&] { return kept.call<&Counter::add>(1).get(); }));
}

TEST_F(ReferenceFaults, CountsLastThroughARestartOfTheHeadAndHandlesTravelMeanwhile) {
  const ActorOptions on_a{.placement = {.node = "a"}};
  const auto first = cluster.spawn<Keeper>(on_a);
  const auto second = cluster.spawn<Keeper>({.placement = {.node = "b"}});
  const auto doomed = cluster.spawn<Keeper>(on_a);
  const auto make = [&](int value) {
    return cluster.submit({.placement = {.node = "a"}}, make_block, value).get();
  };
  Blocks blocks{make(1), make(2), make(3)};
  const std::vector<Watched> watched{
      {cluster, blocks[0]}, {cluster, blocks[1]}, {cluster, blocks[2]}};
  first.call<&Keeper::keep>(Blocks{blocks[0]}).get();
  second.call<&Keeper::clear>().get();
  doomed.call<&Keeper::keep>(Blocks{blocks[1]}).get();
  blocks.erase(blocks.begin(), blocks.begin() + 2);
  let_frees_happen(cluster);

  daemons.kill("head");
  second.call<&Keeper::keep>(first.call<&Keeper::give>().get(patience)).get(patience);
  first.call<&Keeper::clear>().get(patience);
  doomed.call<&Keeper::crash>();
  blocks.clear();
  daemons.restart_head();

  EXPECT_TRUE(watched[1].goes() && watched[2].goes());
  EXPECT_THAT(firsts_in(cluster, second), ElementsAre(1));
  second.call<&Keeper::clear>().get();
  EXPECT_TRUE(watched[0].goes());
}

}  // namespace
}  // namespace tuned::testing
