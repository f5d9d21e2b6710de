// Channels on a shared cluster, through the ends of nodes, programs and the head.
#include <csignal>

#include "tests/runtime/client/channels/pipeline.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

std::string node_of_host(const Cluster& cluster) {
  const std::string id = host_in(cluster).node_id;
  for (const NodeInfo& node : cluster.nodes()) {
    if (node.id == id) return node.name;
  }
  return "no node";
}

TaskOptions on(const std::string& node) { return {.placement = {.node = node}}; }

class ChannelFaults : public ::testing::Test {
 protected:
  ~ChannelFaults() override {
    if (HasFailure()) std::cerr << daemons.logs();
  }

  template <class T>
  [[nodiscard]] Channel<T> made_on(const std::string& node, int capacity) const {
    const auto make = [](int size) { return connect().channel<T>(size); };
    return cluster.submit(on(node), make, capacity).get(patience);
  }

  TestCluster daemons;
  const Cluster cluster = connect(daemons.ticket());
};

TEST_F(ChannelFaults, ValuesAndWaitsLastThroughARestartOfTheHead) {
  const Numbers channel = cluster.channel<int>(4);
  const std::vector<Future<int>> producers = start_producers(cluster, channel, 5, 50);
  std::vector<int> all = take(channel, 10);
  daemons.kill("head");
  std::ranges::copy(take(channel, 10), std::back_inserter(all));
  daemons.restart_head();
  const auto rest = cluster.submit({}, consume, channel);
  get_all(producers, 2 * patience);
  channel.close();
  std::ranges::copy(rest.get(patience), std::back_inserter(all));
  EXPECT_EQ(sorted(all), numbers_from(0, 250));
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
}

TEST_F(ChannelFaults, ADrainMovesItWithItsValuesAndItsWaits) {
  const Numbers channel = made_on<int>("a", 50);
  ASSERT_EQ(node_of_host(cluster), "a");
  const Future<int> producer = cluster.submit(on("b"), produce, channel, 0, 300);
  EXPECT_EQ(take(channel, 100), numbers_from(0, 100));
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(take(channel, 100), numbers_from(100, 100));
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_EQ(take(channel, 100), numbers_from(200, 100));
  ASSERT_EQ(node_of_host(cluster), "b");
  producer.get(patience);

  const int pid = host_in(cluster).pid;
  ASSERT_GT(pid, 0);
  ::kill(pid, SIGKILL);  // It must not start again from the values that it had.
  EXPECT_THROW(static_cast<void>(take(channel, 1)), Error);
}

TEST_F(ChannelFaults, AClosedOneMovesWithTheHandlesInItsValuesAfterARestartOfTheHead) {
  using Counters = Channel<Actor<Counter>>;
  const Counters channel = made_on<Actor<Counter>>("b", 2);
  channel.send(cluster.spawn<Counter>({.placement = {.node = "a"}}, 41));
  channel.close();
  ASSERT_EQ(node_of_host(cluster), "b");
  daemons.kill("head");
  daemons.restart_head();
  EXPECT_EQ(cluster.submit(on("b"), node_name).get(patience), "b");
  daemons.daemon("b").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("b").wait(), 0);
  EXPECT_NE(node_of_host(cluster), "b");
  const Actor<Counter> counter = channel.receive().value_or(Actor<Counter>());
  EXPECT_EQ(counter.call<&Counter::add>(1).get(patience), 42);
  EXPECT_FALSE(channel.receive().has_value());
}

TEST_F(ChannelFaults, LosingItsNodeEndsEveryWaitWithAnError) {
  const Numbers channel = made_on<int>("b", 1);
  const Future<int> producer = cluster.submit(on("a"), produce, channel, 0, 100);
  EXPECT_EQ(channel.receive(patience), 0);
  daemons.kill("b");
  EXPECT_TRUE(throws(ErrorCode::failed, "Channel<int>", [&] { return producer.get(patience); }));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "Channel<int>", [&] { return channel.receive(); }));
}

TEST_F(ChannelFaults, AValueThatIsLentToASilentHostGoesToAnotherReceiver) {
  const TemporaryFolder marks;
  const Numbers channel = made_on<int>("b", 2);
  const auto silent = cluster.submit(on("a"), receive_deafly, channel, marks.path(), false);
  ASSERT_TRUE(appears(marks / "deaf"));
  channel.send(1);
  channel.close();
  EXPECT_EQ(consume(channel), std::vector{1});
  touch(marks / "go");
  EXPECT_EQ(silent.get(patience), std::nullopt);
}

TEST_F(ChannelFaults, AnotherUserCannotUseIt) {
  const Numbers channel = cluster.channel<int>(1);
  channel.send(1);
  const Cluster other = connect(daemons.add_user("eve"));
  const Numbers stolen(detail::import_channel(detail::Access::of(other)->connection.get(),
                                              detail::export_handle(*detail::Access::of(channel))));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "is gone", [&] { return stolen.receive(); }));
  EXPECT_EQ(channel.receive(patience), 1);
}

TEST(ChannelBounds, ATimeLimitHoldsWhileItsNodeIsFrozen) {
  TestCluster daemons({{.name = "a"}}, {"--node-timeout", "100s"});
  daemons.daemon("a").signal(SIGSTOP);
  const Numbers channel = connect(daemons.ticket()).channel<int>(1);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "its process", [&] { channel.send(1, 1ms); }));
  daemons.daemon("a").signal(SIGCONT);
  channel.close();
  EXPECT_EQ(channel.receive(), std::nullopt);
}

TEST(ChannelBounds, FiveHundredProducersAndALateConsumerKeepToTheirUsersWorkers) {
  const TestCluster daemons({{.name = "a", .cpus = 2, .flags = {"--user-workers", "12"}}});
  static_cast<void>(daemons.add_user("bob"));
  const Cluster cluster = connect(daemons.ticket());
  const Numbers channel = cluster.channel<int>(4);
  const std::vector<Future<int>> producers = start_producers(cluster, channel, 500, 10);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return wait_any(producers, 2s); }));
  const auto received = cluster.submit({}, consume, channel);
  get_all(producers, 2 * patience);
  channel.close();
  EXPECT_EQ(sorted(received.get(patience)), numbers_from(0, 5000));
}

TEST(ChannelBounds, FiveHundredProducersStartFewWorkersOnAPrivateCluster) {
  const Cluster cluster = connect();
  const Numbers channel = cluster.channel<int>(4);
  const std::vector<Future<int>> producers = start_producers(cluster, channel, 500, 10);
  const auto received = cluster.submit({}, consume, channel);
  const std::vector<int> pids = get_all(producers, 3 * patience);
  channel.close();
  EXPECT_EQ(sorted(received.get(patience)), numbers_from(0, 5000));
  EXPECT_LT(std::set(pids.begin(), pids.end()).size(), 250 + cpus(cluster, &NodeInfo::total));
}

}  // namespace
}  // namespace tuned::testing
