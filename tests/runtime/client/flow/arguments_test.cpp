// Futures as arguments.
#include <sys/wait.h>

#include "tests/runtime/client/flow/samples.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;
using Block = std::vector<float>;

Block make(int value) {
  if (value < 0) throw std::domain_error("negative block");
  return Block(500'000, static_cast<float>(value));
}

Block add(Block left, const Block& right) {
  std::ranges::transform(left, right, left.begin(), std::plus());
  return left;
}

float first(std::span<const float> block) { return block[0]; }
int refuse() { throw std::domain_error("refused"); }

struct Diary {
  Diary() = default;
  explicit Diary(const std::string& title) : entries{title} {}

  void note(const std::string& entry) { entries.push_back(entry); }
  [[nodiscard]] std::vector<std::string> read() const { return entries; }
  [[nodiscard]] std::string fill(char letter) const { return large(letter); }
  void crash() const { std::abort(); }
  using Methods = tuned::Methods<&Diary::note, &Diary::read, &Diary::fill, &Diary::crash>;

  std::vector<std::string> entries;
};

class Inputs : public ::testing::Test {
 protected:
  template <class T>
  Future<T> later(const T& value) {
    return once(cluster, folder / "go", value);
  }
  void let_go() { touch(folder / "go"); }

  const TemporaryFolder folder;
  const Cluster cluster = connect();
};

TEST_F(Inputs, ATreeOfLargeBlocksAddsUp) {
  std::vector<Future<Block>> blocks;
  blocks.reserve(15);
  for (int i = 0; i < 8; ++i) blocks.push_back(cluster.submit({}, make, i));
  for (std::size_t i = 0; i + 1 < blocks.size(); i += 2) {
    blocks.push_back(cluster.submit({}, add, blocks[i], blocks[i + 1]));
  }
  const Future<float> sum = cluster.submit({}, first, blocks.back());
  EXPECT_EQ(sum.then([](float value) { return value + 1; }).get(patience), 29);
  EXPECT_EQ(blocks.back().get(), make(28));
  EXPECT_TRUE(throws(ErrorCode::failed, "negative block", [&] {
    return cluster.submit({}, first, cluster.submit({}, make, -1)).get(patience);
  }));
}

TEST_F(Inputs, ConvertAsTheirValuesOrRefsToThemWould) {
  const auto mix = [](double number, const std::string& between, std::string_view text,
                      std::optional<int> maybe, bool flag, const fs::path& path) {
    return std::to_string(number / 2).substr(0, 3) + between + std::string(text) +
           std::to_string(maybe.value_or(0)) + (flag ? "yes" : "no") + path.string();
  };
  const Future<int> three = cluster.submit({}, successor, 2);
  const Future<std::string> word = three.then([](int) { return std::string("word"); });
  EXPECT_EQ(cluster.submit({}, mix, three, "-", word, three, three, word).get(patience),
            "1.5-word3yesword");

  const auto by_handle = [](const Ref<int>& small, const Ref<Block>& block) {
    return static_cast<float>(small.get()) + block.view()[0];
  };
  EXPECT_EQ(cluster.submit({}, by_handle, three, cluster.submit({}, make, 4)).get(patience), 7);
  const auto product = [](auto left, const auto& right) { return left * right; };
  EXPECT_EQ(cluster.submit({}, product, three, three).get(patience), 9);

  const auto put_block = [](int value) { return connect().put(make(value)); };
  EXPECT_EQ(cluster.submit({}, first, cluster.submit({}, put_block, 5)).get(patience), 5);
  const Future<Ref<Block>> no_ref = three.then([](int) { return Ref<Block>(); });
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "Ref is empty",
                     [&] { return cluster.submit({}, first, no_ref).get(patience); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "Future is empty",
                     [&] { return cluster.submit({}, successor, Future<int>()); }));
}

TEST_F(Inputs, KeepTheirSharedPointersApartAndTheirHandlesAlive) {
  using Shared = std::shared_ptr<int>;
  const auto share = [] { return std::pair(std::make_shared<int>(1), std::make_shared<int>(2)); };
  const auto digits = [](const Shared& own, const std::pair<Shared, Shared>& two) {
    return *own * 100 + *two.first * 10 + *two.second;
  };
  EXPECT_EQ(
      cluster.submit({}, digits, std::make_shared<int>(3), cluster.submit({}, share)).get(patience),
      312);

  const auto bump = [](const Actor<Counter>& counter, int amount) {
    return counter.call<&Counter::add>(amount).get();
  };
  const auto pass = [](Actor<Counter> counter) { return counter; };
  Future<Actor<Counter>> passed = cluster.submit({}, pass, cluster.spawn<Counter>({}, 40));
  const Future<int> bumped = cluster.submit({}, bump, passed, later(2));
  wait_all(std::array{std::exchange(passed, {})}, patience);
  let_go();
  EXPECT_EQ(bumped.get(patience), 42);
}

TEST_F(Inputs, WaitingWorkHoldsNothingAndCanBeCancelled) {
  const Future<int> input = later(1);
  const auto counter = cluster.spawn<Counter>({.resources = {.cpus = 1}}, input);
  const Future<int> unwanted = cluster.submit({}, successor, input);
  const Future<int> below = cluster.submit({}, successor, unwanted);
  const Future<int> wanted = cluster.submit({}, successor, input);
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }, patience / 2));
  EXPECT_FALSE(wanted.ready());
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return wanted.get(1ms); }));
  EXPECT_TRUE(unwanted.cancel());
  EXPECT_TRUE(throws(ErrorCode::cancelled, "cancelled", [&] { return below.get(patience); }));
  let_go();
  EXPECT_EQ(wanted.get(patience), 2);
  EXPECT_EQ(counter.call<&Counter::add>(wanted).get(patience), 3);
}

TEST_F(Inputs, OneThatHasBeenSentIsCancelledLikeAnyTask) {
  const auto hang = [](const fs::path& started, int) {
    touch(started);
    return appears(started / "never");
  };
  const auto task = cluster.submit({}, hang, folder / "started", cluster.submit({}, successor, 0));
  ASSERT_TRUE(appears(folder / "started"));
  EXPECT_TRUE(task.cancel());
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }, patience / 2));
}

TEST_F(Inputs, AnErrorPassesUnchangedDownAChainOfAHundredThousand) {
  const auto refuse_later = [](int) { return refuse(); };
  const Future<int> root = cluster.submit({}, refuse_later, later(0));
  Future<int> end = root;
  for (int i = 0; i < 100'000; ++i) end = cluster.submit({}, successor, end);
  let_go();
  const auto text_of = [](const Future<int>& future) {
    try {
      return std::to_string(future.get(patience));
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::failed);
      return std::string(error.what());
    }
  };
  EXPECT_THAT(text_of(end), ::testing::EndsWith("threw: refused"));
  EXPECT_EQ(text_of(end), text_of(root));
}

TEST_F(Inputs, AChainKeepsNoResultThatItHasUsed) {
  const Future<int> start = later(0);
  Future<int> end = cluster.submit({.max_retries = 1}, successor, start);
  const std::weak_ptr<detail::Outcome> second = detail::Access::of(end);
  for (int i = 1; i < 2000; ++i) end = cluster.submit({.max_retries = 1}, successor, end);
  let_go();
  EXPECT_EQ(end.get(2 * patience), 2000);
  EXPECT_TRUE(second.expired());
}

TEST_F(Inputs, DroppingFuturesAndHandlesStopsNothing) {
  const auto mark = [](const fs::path& file, int) { touch(file); };
  cluster.submit({}, mark, folder / "task", cluster.submit({}, successor, later(0)));
  cluster.spawn<Counter>({}, later(0))
      .call<&Counter::wait_for>(later(folder / "call"), folder / "go");
  cluster.spawn_pool<Counter>({}).call<&Counter::wait_for>(later(folder / "pool"), folder / "go");
  let_go();
  EXPECT_TRUE(appears(folder / "task") && appears(folder / "call") && appears(folder / "pool"));
  EXPECT_TRUE(eventually([&] { return cluster.actors().empty(); }));
}

TEST_F(Inputs, OneThreadsCallsStayInOrderAndDoNotHoldUpAnothers) {
  const auto diary = cluster.spawn<Diary>({});
  diary.call<&Diary::note>(later(std::string("first")));
  diary.call<&Diary::note>("second");
  const Future<void> unwanted = diary.call<&Diary::note>("unwanted");
  diary.call<&Diary::note>(cluster.submit({}, [] { return std::to_string(refuse()); }));
  diary.call<&Diary::note>(cluster.submit({}, [] { return std::string("third"); }));
  const auto all = diary.call<&Diary::read>();
  std::thread([&diary] { diary.call<&Diary::note>("other").get(patience); }).join();
  EXPECT_TRUE(unwanted.cancel());
  let_go();
  EXPECT_THAT(all.get(patience), ElementsAre("other", "first", "second", "third"));
}

TEST_F(Inputs, AnActorWithThreadsTakesLaterCallsMeanwhile) {
  const auto counter = cluster.spawn<Counter>({.max_concurrency = 2});
  const Future<int> waiting = counter.call<&Counter::add>(later(10));
  EXPECT_EQ(counter.call<&Counter::add>(1).get(patience), 1);
  let_go();
  EXPECT_EQ(waiting.get(patience), 11);
}

TEST_F(Inputs, WaitingCallsEndWithTheirActorOrPool) {
  const auto counter = cluster.spawn<Counter>({});
  const auto pool = cluster.spawn_pool<Counter>({});
  const Future<int> input = later(1);
  const std::array calls{counter.call<&Counter::add>(input), pool.call<&Counter::add>(input)};
  counter.kill();
  pool.kill();
  for (const Future<int>& call : calls) {
    EXPECT_TRUE(throws(ErrorCode::unavailable, "killed", [&] { return call.get(patience); }));
  }
  EXPECT_FALSE(input.ready());
}

TEST_F(Inputs, AnActorThatWaitsForItsArgumentsHasItsNameAndRestartsWithThem) {
  Future<std::string> title = later(large('t'));
  const auto diary = cluster.spawn<Diary>({.name = "diary", .max_restarts = 1}, title);
  title = {};
  EXPECT_TRUE(throws(ErrorCode::already_exists, "diary",
                     [&] { return cluster.spawn<Diary>({.name = "diary"}); }));
  const auto count = [] {
    return connect().find<Diary>("diary").call<&Diary::read>().get().size();
  };
  const Future<std::size_t> counted = cluster.submit({}, count);
  let_go();
  EXPECT_EQ(counted.get(patience), 1U);
  EXPECT_TRUE(
      throws(ErrorCode::outcome_unknown, "", [&] { diary.call<&Diary::crash>().get(patience); }));
  EXPECT_TRUE(diary.call<&Diary::read>().get(patience) == std::vector{large('t')});
}

TEST_F(Inputs, AConstructorsInputIsHeldThoughTheHandleHasTravelled) {
  const auto size = [](const Actor<Diary>& diary) {
    return diary.call<&Diary::read>().get().at(0).size();
  };
  const auto diary = cluster.spawn<Diary>({.max_restarts = 1}, later(large('t')));
  const Future<std::size_t> read = cluster.submit({}, size, diary);
  let_go();
  EXPECT_EQ(read.get(patience), large_bytes);
  const Whereabouts marker(cluster.submit({}, large, 'm'));
  ASSERT_TRUE(marker.goes()) << "the head has had the chance to free the title";
  wait_all(std::array{diary.call<&Diary::crash>()}, patience);
  EXPECT_EQ(cluster.submit({}, size, diary).get(patience), large_bytes);
}

TEST_F(Inputs, APoolTakesThemInItsConstructorAndItsCalls) {
  const auto pool = cluster.spawn_pool<Counter>({}, later(40));
  const Future<int> sum = pool.call<&Counter::add>(cluster.submit({}, successor, 1));
  let_go();
  EXPECT_EQ(sum.get(patience), 42);
}

TEST_F(Inputs, AConstructorsErrorEndsItsActorOrPool) {
  const Future<int> bad = cluster.submit({}, refuse);
  for (const Future<int>& call : {cluster.spawn<Counter>({}, bad).call<&Counter::add>(1),
                                  cluster.spawn_pool<Counter>({}, bad).call<&Counter::add>(1)}) {
    EXPECT_TRUE(throws(ErrorCode::failed, "refused", [&] { return call.get(patience); }));
  }
}

TEST_F(Inputs, TasksThatFillTheCpusLendThemToAllThatFeedsWhatTheyAwait) {
  const auto parent = [](const fs::path& place, const Actor<Counter>& counter, bool polls) {
    touch(place / std::to_string(::getpid()));
    if (!appears(place / "go")) throw std::runtime_error("it was not let go");
    const Future<int> child = connect().submit({}, successor, counter.call<&Counter::add>(0));
    while (polls && !child.ready()) std::this_thread::sleep_for(1ms);
    return child.get();
  };
  const auto count = static_cast<std::ptrdiff_t>(cpus(cluster, &NodeInfo::total));
  for (const bool polls : {false, true}) {
    const TemporaryFolder place;
    // It asks for its CPU only once the parents have all, and so has to borrow one.
    const auto counter =
        cluster.spawn<Counter>({.resources = {.cpus = 1}}, once(cluster, place / "go", 6));
    std::vector<Future<int>> parents;
    std::generate_n(std::back_inserter(parents), count,
                    [&] { return cluster.submit({}, parent, place.path(), counter, polls); });
    ASSERT_TRUE(eventually(
        [&] { return std::distance(fs::directory_iterator(place.path()), {}) == count; }));
    touch(place / "go");
    EXPECT_THAT(get_all(parents, patience), ::testing::Each(7));
    counter.kill();
  }
}

TEST_F(Inputs, ACircleThroughAnInputIsADeadlock) {
  std::uint64_t most = 0;
  for (const NodeInfo& node : cluster.nodes()) {
    if (node.total.cpus > 0) most = node.total.memory_bytes;
  }
  const auto parent = [](std::uint64_t bytes) {
    const TaskOptions beside{.resources = {.memory_bytes = bytes},
                             .placement = {.node = node_name()}};
    const Future<int> quick = connect().submit({}, successor, 0);
    return connect().submit({}, successor, connect().submit(beside, successor, quick)).get();
  };
  EXPECT_TRUE(throws(ErrorCode::failed, "waits for", [&] {
    return cluster.submit({.resources = {.memory_bytes = most}}, parent, most).get(patience);
  }));
}

TEST_F(Inputs, WorkGoesOnAfterTheTaskThatStartedItHasReturned) {
  const auto start = [](const fs::path& go, const fs::path& done) {
    const auto mark = [](const fs::path& file, int) { touch(file); };
    const Future<int> input = once(connect(), go, 0).then(successor);
    connect().submit({}, mark, done, input);
  };
  cluster.submit({}, start, folder / "go", folder / "done").get(patience);
  ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));
  let_go();
  EXPECT_TRUE(appears(folder / "done"));
}

TEST_F(Inputs, AForkedChildCannotContinueOne) {
  Future<std::string> input = cluster.submit({.max_retries = 1}, large, 'x');
  wait_all(std::array{input}, patience);
  const pid_t child = ::fork();
  if (child == 0) {
    const bool is_refused = throws(ErrorCode::invalid_argument, "forked",
                                   [&] { return input.then([](const std::string&) {}); });
    input = {};
    ::_exit(is_refused ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(input.get(patience) == large('x'));
}

class LargeResults : public Inputs {};

TEST_F(LargeResults, GoWithTheLastFutureOrDependentWorkDespiteTheirLineage) {
  const auto again = [](const std::string& text, int) { return text; };
  Future<std::string> made = cluster.submit({.max_retries = 1}, large, 'x');
  const Whereabouts input(made);
  Future<std::string> copied = cluster.submit({.max_retries = 1}, again, made, later(0));
  made = {};
  const Whereabouts marker(cluster.submit({}, large, 'm'));
  ASSERT_TRUE(marker.goes());
  EXPECT_EQ(input.nodes().size(), 1U);
  let_go();
  const Whereabouts output(copied);
  EXPECT_TRUE(input.goes());
  EXPECT_TRUE(copied.get() == large('x'));
  copied = {};
  EXPECT_TRUE(output.goes());
}

TEST_F(LargeResults, OutliveTheirActor) {
  const auto diary = cluster.spawn<Diary>({});
  const Future<std::string> page = diary.call<&Diary::fill>('p');
  ASSERT_TRUE(eventually([&] { return page.ready(); }));
  diary.kill();
  const Whereabouts marker(cluster.submit({}, large, 'm'));
  ASSERT_TRUE(marker.goes());
  EXPECT_TRUE(page.get(patience) == large('p'));
  EXPECT_TRUE(page.get(0s) == large('p'));
}

TEST_F(LargeResults, KeepTheHandlesInsideThem) {
  const auto wrap = [] { return std::pair(large('w'), connect().put(make(6))); };
  const auto wrapped = cluster.submit({}, wrap);
  wait_all(std::array{wrapped}, patience);
  const Whereabouts marker(cluster.submit({}, large, 'm'));
  ASSERT_TRUE(marker.goes());
  EXPECT_EQ(cluster.submit({}, first, wrapped.get().second).get(patience), 6);
}

}  // namespace
}  // namespace tuned::testing
