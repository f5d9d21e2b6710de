// What bounds results, recipes, waiting work and channels.
#include <sys/resource.h>

#include <future>

#include "runtime/client/flow/flow.hpp"
#include "tests/system/dataflow/dataflow.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t mib = std::size_t{1} << 20U;

struct Filler {
  [[nodiscard]] std::string fill(std::size_t bytes) const { return std::string(bytes, letter); }
  using Methods = tuned::Methods<&Filler::fill>;

  char letter = 'f';
};

runtime::Flow& flow_of(const Cluster& cluster) {
  return detail::Access::of(cluster)->connection->flow();
}

detail::Connection::Lock lock_of(const Cluster& cluster) {
  return detail::Access::of(cluster)->connection->lock();
}

TEST(DataflowBounds, OnAFullStoreAResultGoesToItsCallerOrSaysWhyItCannot) {
  TestCluster daemons({{.name = "a", .flags = {"--object-memory", "1MiB"}}});
  ::setenv("TUNED_MAX_CALL_MIB", "3", 1);
  const auto filler = connect(daemons.ticket()).spawn<Filler>({.placement = {.node = "a"}});
  ::unsetenv("TUNED_MAX_CALL_MIB");
  const auto fill = [&filler](std::size_t bytes) { return filler.call<&Filler::fill>(bytes); };
  const auto limit_files_to = [&daemons](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    return ::prlimit(daemons.daemon("a").pid(), RLIMIT_FSIZE, &limit, nullptr) == 0;
  };
  ASSERT_EQ(fill(1).get(patience), "f");
  ASSERT_TRUE(limit_files_to(mib));
  const Future<std::string> direct = fill(2 * mib);
  EXPECT_TRUE(direct.get(patience) == std::string(2 * mib, 'f'));
  EXPECT_FALSE(detail::Access::of(direct)->stored());
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "its result cannot be stored",
                     [&] { return fill(4 * mib).get(patience); }));
  ASSERT_TRUE(limit_files_to(RLIM_INFINITY));
  EXPECT_EQ(fill(4 * mib).get(patience).size(), 4 * mib);
}

TEST_F(Dataflow, ACallerForgetsTheOldestRecipesBeyondItsBound) {
  const auto make = [](const std::string& ballast) { return large(ballast.at(0)); };
  const Future<std::string> oldest = cluster.submit(far(1), make, "o");
  wait_all(std::array{oldest}, patience);
  // Each recipe counts this result in full.
  const auto small = cluster.submit(on_a, [] { return std::string(1'000'000, 's'); });
  const auto ignore = [](const std::string& /*small*/) { return std::string(mib + 1, 'i'); };
  std::vector<Future<std::string>> later;
  later.reserve(270);
  for (int i = 0; i < 270; ++i) {
    later.push_back(cluster.submit({.placement = on_a.placement, .max_retries = 1}, ignore, small));
  }
  wait_all(later, 2 * patience);
  const Future<std::string> latest = cluster.submit(far(1), make, "l");
  wait_all(std::array{latest}, patience);
  lose("b", "c");
  EXPECT_TRUE(latest.get(patience) == large('l'));
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "later ones have filled the 256 MiB",
                     [&] { return oldest.get(patience); }));
}

TEST(DataflowBounds, CallsWhoseFutureHasEndedEnterAFullPoolOnlyAsItHasRoom) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const auto pool = cluster.spawn_pool<Counter>({.actors = 1, .max_waiting_calls = 2});
  const Future<bool> busy = pool.call<&Counter::wait_for>(folder / "started", folder / "go");
  const Future<int> input = once(cluster, folder / "input", 1);
  std::vector<Future<int>> sums;
  sums.reserve(10);
  for (int i = 0; i < 10; ++i) sums.push_back(pool.call<&Counter::add>(input));
  ASSERT_TRUE(appears(folder / "started"));
  touch(folder / "input");
  EXPECT_TRUE(eventually([&] {
    const auto lock = lock_of(cluster);
    const runtime::Lanes& lanes = flow_of(cluster).lanes;
    return lanes.size() == 1 && lanes.begin()->second.size() == 8;
  }));
  touch(folder / "go");
  EXPECT_THAT(get_all(sums, patience), ::testing::ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
}

TEST(DataflowBounds, TooMuchWaitingWorkHoldsUpItsCallerButNoContinuation) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const Future<int> input = once(cluster, folder / "go", 1);
  const auto submit = [&] { return cluster.submit({}, successor, input); };
  const Future<int> oldest = submit();
  constexpr std::size_t bound = std::size_t{4} << 30U;
  detail::Connection::Lock lock = lock_of(cluster);
  flow_of(cluster).open_bytes += bound;  // As if its arguments were so large.
  lock.unlock();
  std::future<Future<int>> held_up = std::async(std::launch::async, submit);
  const auto submit_later = [&](int /*value*/) { return submit().ready(); };
  EXPECT_FALSE(cluster.submit(no_cpu, successor, 0).then(submit_later).get(patience));
  EXPECT_EQ(held_up.wait_for(50ms), std::future_status::timeout);
  lock.lock();
  flow_of(cluster).open_bytes -= bound;
  lock.unlock();
  touch(folder / "go");
  EXPECT_EQ(held_up.get().get(patience), 2);
}

TEST(DataflowBounds, AChannelIsFullAtItsBytesToo) {
  const auto channel = connect().channel<std::string>(1000);
  const std::string value(65 * mib, 'v');
  channel.send(value);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "room", [&] { channel.send(value, 1s); }));
  channel.send("small");
  EXPECT_TRUE(channel.receive() == value);
  channel.send(value);
  EXPECT_EQ(channel.receive(), "small");
}

}  // namespace
}  // namespace tuned::testing
