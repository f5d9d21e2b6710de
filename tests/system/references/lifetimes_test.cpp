#include <tuned/tune.hpp>

#include "runtime/client/objects/object_copies.hpp"
#include "tests/system/references/objects.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class Lifetimes : public ::testing::Test {
 protected:
  const Cluster cluster = connect();
  const TemporaryFolder folder;
  Ref<Block> block = cluster.put(block_of(7));
  const Watched watched{cluster, block};
};

TEST_F(Lifetimes, AnArgumentGoesFromEveryNodeAndFromItsProgramOnceItsTasksAreDone) {
  std::vector<Future<int>> tasks(3000);  // Enough for batches.
  for (Future<int>& task : tasks) task = cluster.submit({}, first_of, block);
  block = {};
  EXPECT_THAT(get_all(tasks, patience), ::testing::Each(7));
  EXPECT_TRUE(watched.goes());
  runtime::ObjectCopies* copies = detail::Access::of(cluster)->connection->copies();
  EXPECT_TRUE(eventually([&] { return copies == nullptr || !copies->find(watched.id()); }));
}

TEST_F(Lifetimes, AWorkerThatKeepsAValueForLaterTasksLetsGoWhenItIsFreed) {
  const auto process = [](std::span<const int> /*values*/) { return ::getpid(); };
  Ref<Block> large = cluster.put(Block(1'000'000, 1));
  const int worker = cluster.submit({}, process, large).get();
  const auto maps_it = [worker] {
    std::ifstream maps("/proc/" + std::to_string(worker) + "/smaps");
    std::string last;
    for (std::string line; std::getline(maps, line); last = line) {
      if (last.find("/memfd:") != std::string::npos && line.ends_with(" 3908 kB")) return true;
    }
    return false;
  };
  ASSERT_TRUE(maps_it());
  large = {};
  EXPECT_TRUE(eventually([&] { return !maps_it(); }));
  EXPECT_FALSE(is_gone(worker));
}

TEST_F(Lifetimes, AResultLivesWithItsFutureHoweverOftenThatIsRead) {
  Future<Ref<Block>> result = cluster.submit({}, make_block, 3);
  const Watched made(cluster, result.get());
  let_frees_happen(cluster);
  EXPECT_EQ(result.get().get().front(), 3);
  result = {};
  EXPECT_TRUE(made.goes());
}

TEST_F(Lifetimes, AResultThatIsNeverReadGoes) {
  const auto echo = [](const Blocks& blocks) { return blocks; };
  cluster.submit({}, echo, Blocks{std::exchange(block, {})});
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, AnActorKeepsWhatItIsGivenUntilItLetsGoOrEnds) {
  for (const int threads : {1, 3}) {
    const auto keeper = cluster.spawn<Keeper>({.max_concurrency = threads});
    block = make_block(threads);
    const Watched given(cluster, block);
    keeper.call<&Keeper::keep>(Blocks{std::exchange(block, {})}).get();
    let_frees_happen(cluster);
    EXPECT_THAT(firsts_in(cluster, keeper), ElementsAre(threads));
    threads == 1 ? keeper.call<&Keeper::clear>().get() : keeper.kill();
    EXPECT_TRUE(given.goes());
  }
}

TEST_F(Lifetimes, ALargeOrASmallObjectHoldsTheHandlesInsideIt) {
  using Parcel = std::pair<Blocks, std::string>;
  const auto wrap = [](const Blocks& inner, std::size_t padding) {
    return connect().put(Parcel(inner, std::string(padding, 'x')));
  };
  for (const std::size_t padding : {0U, 100'000U}) {
    block = make_block(4);
    const Watched inner(cluster, block);
    Ref<Parcel> outer = cluster.submit({}, wrap, Blocks{std::exchange(block, {})}, padding).get();
    let_frees_happen(cluster);
    EXPECT_EQ(outer.get().first.at(0).get().front(), 4);
    outer = {};
    EXPECT_TRUE(inner.goes());
  }
}

/// Keeps no handle.
struct First {
  explicit First(const Blocks& blocks) : first(blocks.at(0).get().front()) {}
  [[nodiscard]] int get() const { return first; }
  int add(const Block& other) { return first += other.front(); }
  void crash() const { std::abort(); }  // NOLINT(*-to-static)
  using Methods = tuned::Methods<&First::get, &First::add, &First::crash>;
  int first;
};

TEST_F(Lifetimes, AConstructorsArgumentsStayUntilItsLastRestart) {
  const auto actor = cluster.spawn<First>({.max_restarts = 1}, Blocks{std::exchange(block, {})});
  EXPECT_EQ(actor.call<&First::get>().get(), 7);
  let_frees_happen(cluster);
  wait_all(std::array{actor.call<&First::crash>()});
  EXPECT_EQ(actor.call<&First::get>().get(patience), 7);
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, APoolHoldsItsArgumentsAndThoseOfItsWaitingCalls) {
  auto pool = cluster.spawn_pool<First>({.actors = 1}, Blocks{std::exchange(block, {})});
  block = make_block(1);
  const Watched argument(cluster, block);
  EXPECT_EQ(pool.call<&First::add>(std::exchange(block, {})).get(patience), 8);
  EXPECT_TRUE(argument.goes());
  EXPECT_GT(watched.copies(), 0);
  pool = {};
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, ARetriedTaskGetsItsArgumentAgain) {
  const auto second_time = [](const Blocks& blocks, const fs::path& tried, const fs::path& go) {
    if (fs::exists(tried)) return appears(go) ? blocks.at(0).get().front() : 0;
    touch(tried);
    std::abort();
  };
  const auto task =
      cluster.submit({.max_retries = 1}, second_time, Blocks{std::exchange(block, {})},
                     folder / "tried", folder / "go");
  ASSERT_TRUE(appears(folder / "tried"));
  let_frees_happen(cluster);
  touch(folder / "go");
  EXPECT_EQ(task.get(patience), 7);
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, CancelledTasksLetGo) {
  const auto hang = [](const Blocks& /*blocks*/, const fs::path& started) {
    touch(started);
    while (true) ::pause();
  };
  const TaskOptions alone{.resources = {.cpus = 1},
                          .placement = {.group = cluster.reserve({.bundles = {{.cpus = 1}}})}};
  const auto running = cluster.submit(alone, hang, Blocks{block}, folder / "started");
  const auto waiting = cluster.submit(alone, hang, Blocks{block}, folder / "started");
  block = {};
  ASSERT_TRUE(appears(folder / "started"));
  EXPECT_TRUE(waiting.cancel() && running.cancel());
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, AHandleInACallOutlivesItsSenderAndMakerThoughTheCalleeIsBusy) {
  const auto keeper = cluster.spawn<Keeper>({});
  const auto send_and_crash = [](const Actor<Keeper>& to, const Blocks& given, const fs::path& in) {
    to.call<&Keeper::clear>().get();
    touch(in / "linked");
    if (!appears(in / "busy")) return;
    to.call<&Keeper::keep>(Blocks{given.at(0), make_block(8)});
    static_cast<void>(
        connect().nodes());  // Over TCP another thread writes, and the call goes first.
    std::abort();
  };
  const auto task =
      cluster.submit({}, send_and_crash, keeper, Blocks{std::exchange(block, {})}, folder.path());
  ASSERT_TRUE(appears(folder / "linked"));
  keeper.call<&Keeper::wait_for>(folder / "busy", folder / "go");
  wait_all(std::array{task});
  let_frees_happen(cluster);
  touch(folder / "go");
  ASSERT_TRUE(eventually([&] { return !keeper.call<&Keeper::give>().get().empty(); }));
  EXPECT_THAT(firsts_in(cluster, keeper), ElementsAre(7, 8));
  keeper.call<&Keeper::clear>().get();
  EXPECT_TRUE(watched.goes());
}

TEST_F(Lifetimes, AnActorAndItsGroupGoWithTheLastHandleWhereverThatIs) {
  using Counters = Shelf<Actor<Counter>>;
  const auto make = [] {
    const PlacementGroup group = connect().reserve({.bundles = {{.memory_bytes = 1}}});
    return connect().spawn<Counter>({.placement = {.group = group}}, 41);
  };
  const auto shelf = cluster.spawn<Counters>({});
  shelf.call<&Counters::keep>(cluster.submit({}, make).get()).get();
  let_frees_happen(cluster);
  EXPECT_EQ(shelf.call<&Counters::give>().get().call<&Counter::add>(1).get(), 42);
  EXPECT_EQ(cluster.groups().size(), 1U);
  shelf.call<&Counters::clear>().get();
  EXPECT_TRUE(eventually([&] { return cluster.actors().size() == 1 && cluster.groups().empty(); }));
}

TEST_F(Lifetimes, AGroupThatWasSentLivesWhileAnotherProcessHoldsIt) {
  using Groups = Shelf<PlacementGroup>;
  const auto shelf = cluster.spawn<Groups>({}, cluster.reserve({.bundles = {{.memory_bytes = 1}}}));
  let_frees_happen(cluster);
  shelf.call<&Groups::give>().get().ready().get(patience);
  wait_all(std::array{shelf.call<&Groups::crash>()});
  EXPECT_TRUE(eventually([&] { return cluster.groups().empty(); }));
}

TEST_F(Lifetimes, TrialsShareHandlesAndWhatTheyGiveAwayOutlivesTheSearch) {
  const auto keeper = cluster.spawn<Keeper>({});
  const auto train = [](tune::Trial& trial, const Blocks& shared, const Actor<Keeper>& to) {
    const int first = shared.at(0).get().front();
    to.call<&Keeper::keep>(Blocks{make_block(first + 1)}).get();
    trial.report({{"loss", first}});
  };
  {
    const tune::Trainable trainable =
        tune::trainable(train, Blocks{std::exchange(block, {})}, keeper);
    let_frees_happen(cluster);
    tune::Options options{.storage = folder.path(), .num_samples = 2};
    options.quiet = true;
    const tune::Results results =
        tune::run(cluster, trainable, {{"x", tune::uniform(0, 1)}}, options);
    EXPECT_EQ(std::ranges::count(results.trials(), 1, &tune::TrialResult::iteration), 2);
  }
  EXPECT_TRUE(watched.goes());
  EXPECT_THAT(firsts_in(cluster, keeper), ElementsAre(8));
  const Watched given(cluster, keeper.call<&Keeper::give>().get().at(0));
  keeper.call<&Keeper::clear>().get();
  EXPECT_TRUE(given.goes());
}

}  // namespace
}  // namespace tuned::testing
