// References on a shared cluster, through the ends of programs and of the head.
#include "runtime/auth/ticket.hpp"
#include "runtime/client/connection/connection.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/system/references/objects.hpp"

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

struct Caller {
  void keep(const std::vector<Actor<Counter>>& given) { counters = given; }
  /// The sum, or else the error.
  [[nodiscard]] std::string add(std::size_t index) const try {
    return std::to_string(counters.at(index).call<&Counter::add>(1).get());
  } catch (const Error& error) {
    return (error.code() == ErrorCode::unavailable ? "unavailable: " : "") +
           std::string(error.what());
  }
  using Methods = tuned::Methods<&Caller::keep, &Caller::add>;
  std::vector<Actor<Counter>> counters;
};

TEST_F(ReferenceFaults, AnUnnamedActorEndsWithItsJobThoughADetachedOneHoldsIt) {
  const auto caller = cluster.spawn<Caller>({.name = "caller", .detached = true});
  const Giver job = giver();
  const std::vector counters{job.cluster.spawn<Counter>({}), job.cluster.spawn<Counter>({})};
  job.cluster.find<Caller>("caller").call<&Caller::keep>(counters).get();
  const auto add = [&](std::size_t index) {
    return caller.call<&Caller::add>(index).get(patience);
  };
  EXPECT_EQ(add(0), "1");
  job.end();
  ASSERT_TRUE(eventually([&] { return cluster.actors().size() == 1; }));
  // It has a link to the first, and has never called the second.
  EXPECT_TRUE(eventually([&] { return add(0).starts_with("unavailable"); }));
  EXPECT_THAT(add(0), ::testing::EndsWith("Counter was ended with its owner."));
  EXPECT_THAT(add(1), ::testing::MatchesRegex("unavailable: .*(owner|owned it has ended)."));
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
