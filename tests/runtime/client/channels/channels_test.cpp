#include <csignal>
#include <future>

#include "tests/runtime/client/channels/pipeline.hpp"

namespace tuned::testing {
namespace {

using namespace std::chrono_literals;

const TaskOptions without_cpu{.resources = {.cpus = 0}};

class Channels : public ::testing::Test {
 protected:
  [[nodiscard]] int all_cpus() const { return static_cast<int>(cpus(cluster, &NodeInfo::total)); }
  [[nodiscard]] NodeInfo largest_node() const {
    return std::ranges::max(cluster.nodes(), {},
                            [](const NodeInfo& node) { return node.total.cpus; });
  }

  const Cluster cluster = connect();
};

TEST_F(Channels, HoldExactlyTheirCapacityAndAWaitThatTimesOutChangesNothing) {
  const Numbers channel = cluster.channel<int>(300);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "a value", [&] { return channel.receive(0s); }));
  cluster.submit({}, produce, channel, 0, 200).get(patience);  // It may be left with credit.
  for (int i = 200; i < 300; ++i) channel.send(i, 0s);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "room", [&] { channel.send(-1, 0s); }));
  EXPECT_TRUE(throws(ErrorCode::timed_out, "room", [&] { channel.send(-1, 20ms); }));
  for (int i = 0; i < 300; ++i) ASSERT_EQ(channel.receive(0s), i);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "a value", [&] { return channel.receive(20ms); }));
  channel.send(7, Duration::max());
  EXPECT_EQ(channel.receive(Duration::max()), 7);
}

struct Listener {
  [[nodiscard]] int listen(const Numbers& ready, const Numbers& values) const {
    ready.send(::getpid());
    return values.receive().value_or(nothing);
  }
  using Methods = tuned::Methods<&Listener::listen>;

  int nothing = -1;
};

TEST_F(Channels, AReceiverThatIsCancelledOrKilledTakesNoLaterValue) {
  const Numbers ready = cluster.channel<int>(1);
  const Numbers values = cluster.channel<int>(1);
  const auto expect_no_loss_after = [&](const auto& end_receiver) {
    const int process = ready.receive(patience).value_or(0);
    end_receiver();
    EXPECT_TRUE(is_gone(process));
    values.send(7);
    EXPECT_EQ(values.receive(patience), 7);
  };
  const auto listen = [](const Numbers& to, const Numbers& from) {
    return Listener().listen(to, from);
  };
  for (int round = 0; round < 3; ++round) {
    const Future<int> task = cluster.submit({}, listen, ready, values);
    expect_no_loss_after([&] { EXPECT_TRUE(task.cancel()); });
    const auto actor = cluster.spawn<Listener>({});
    actor.call<&Listener::listen>(ready, values);
    expect_no_loss_after([&] { actor.kill(); });
    const auto pool = cluster.spawn_pool<Listener>({});
    pool.call<&Listener::listen>(ready, values);
    expect_no_loss_after([&] { pool.kill(); });
  }
}

TEST_F(Channels, RefuseACapacityBelowOneAndAnEmptyHandle) {
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "is 0", [&] { return cluster.channel<int>(0); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "-1", [&] { return cluster.channel<int>(-1); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "is empty", [] { Numbers().send(1); }));
}

TEST_F(Channels, AStopEndsAWaitAndChangesNothing) {
  const Numbers channel = cluster.channel<int>(1);
  const auto stop_soon = [](const auto& wait) {
    std::stop_source source;
    const std::jthread stopper([&source] {
      std::this_thread::sleep_for(50ms);
      source.request_stop();
    });
    return throws(ErrorCode::cancelled, "stopped", [&] { return wait(source.get_token()); });
  };
  EXPECT_TRUE(stop_soon([&](const std::stop_token& stop) { return channel.receive(stop); }));
  channel.send(1);
  EXPECT_TRUE(stop_soon([&](const std::stop_token& stop) { channel.send(2, stop); }));
  channel.close();
  EXPECT_EQ(consume(channel), std::vector{1});
}

TEST_F(Channels, ClosingRefusesSendersAndLetsReceiversDrain) {
  const Numbers channel = cluster.channel<int>(2);
  const Future<int> sender = cluster.submit({}, produce, channel, 0, 100);
  EXPECT_EQ(channel.receive(patience), 0);
  channel.close();
  channel.close();
  EXPECT_TRUE(throws(ErrorCode::failed, "is closed", [&] { return sender.get(patience); }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "is closed", [&] { channel.send(1); }));
  const std::vector<int> rest = consume(channel);
  EXPECT_LE(rest.size(), 2U);
  EXPECT_EQ(rest, numbers_from(1, static_cast<int>(rest.size())));
  EXPECT_EQ(channel.receive(), std::nullopt);
}

TEST_F(Channels, ASendThatReturnsIsReceivedThoughACloseRacesWithIt) {
  const auto send_until_closed = [](const Numbers& channel) {
    int sent = 0;
    try {
      for (;; ++sent) channel.send(sent);
    } catch (const Error&) {
      return sent;
    }
  };
  const Numbers channel = cluster.channel<int>(100'000);
  const Future<int> sent = cluster.submit({}, send_until_closed, channel);
  EXPECT_EQ(take(channel, 1000), numbers_from(0, 1000));
  channel.close();
  EXPECT_EQ(consume(channel), numbers_from(1000, sent.get(patience) - 1000));
}

TEST_F(Channels, AKilledSenderLosesNoValueThatItHadSent) {
  const auto send_and_die = [](const Numbers& channel) {
    produce(channel, 0, 700);
    static_cast<void>(::raise(SIGKILL));
  };
  const Numbers channel = cluster.channel<int>(1000);
  wait_all(std::vector{cluster.submit({}, send_and_die, channel)}, patience);
  channel.close();
  EXPECT_EQ(consume(channel), numbers_from(0, 700));
}

TEST_F(Channels, AReceiverThatLeavesOrIsKilledTakesOnlyWhatItHasReceived) {
  const auto take_and_die = [](const Numbers& channel) {
    take(channel, 100);
    static_cast<void>(::raise(SIGKILL));
  };
  const Numbers channel = cluster.channel<int>(1000);
  produce(channel, 0, 1000);
  EXPECT_EQ(cluster.submit({}, take, channel, 100).get(patience), numbers_from(0, 100));
  wait_all(std::vector{cluster.submit({}, take_and_die, channel)}, patience);
  channel.close();
  EXPECT_EQ(consume(channel), numbers_from(200, 800));
}

TEST_F(Channels, AReceiverThatIsKilledWhileItWaitsTakesNoValue) {
  const TemporaryFolder marks;
  const Numbers channel = cluster.channel<int>(10);
  const auto victim = cluster.submit({}, receive_deafly, channel, marks.path(), true);
  ASSERT_TRUE(appears(marks / "deaf"));
  channel.send(0);
  touch(marks / "go");
  wait_all(std::vector{victim}, patience);
  channel.close();
  EXPECT_EQ(consume(channel), std::vector{0});
}

TEST_F(Channels, ManySendersAndReceiversPassEachValueOnceAndInEachSendersOrder) {
  constexpr int each = 1500;
  const Numbers channel = cluster.channel<int>(64);
  std::vector<Future<std::vector<int>>> consumers(2);
  for (auto& consumer : consumers) consumer = cluster.submit({}, consume, channel);
  auto own = std::async(std::launch::async, consume, channel);
  const std::vector<Future<int>> producers = start_producers(cluster, channel, 2, each);
  auto thread = std::async(std::launch::async, produce, channel, 2 * each, each);
  produce(channel, 3 * each, each);
  thread.get();
  wait_all(producers, 2 * patience);
  channel.close();
  std::vector<std::vector<int>> parts = get_all(consumers, patience);
  parts.push_back(own.get());
  std::vector<int> all;
  for (const std::vector<int>& part : parts) {
    std::map<int, int> last;
    for (const int number : part) ASSERT_LE(std::exchange(last[number / each], number), number);
    all.insert(all.end(), part.begin(), part.end());
  }
  EXPECT_EQ(sorted(all), numbers_from(0, 4 * each));
}

TEST_F(Channels, HandlesInValuesOutliveTheirSender) {
  using Job = std::tuple<Ref<std::vector<int>>, Actor<Counter>, Numbers>;
  const auto offer = [](const Channel<Job>& jobs, const Actor<Counter>& counter,
                        const Numbers& replies) {
    jobs.send({connect().put(std::vector<int>(20'000, 5)), counter, replies});
    static_cast<void>(::raise(SIGKILL));
  };
  const Channel<Job> jobs = cluster.channel<Job>(1);
  wait_all(std::vector{cluster.submit({}, offer, jobs, cluster.spawn<Counter>({}, 2),
                                      cluster.channel<int>(1))},
           patience);
  const auto [object, counter, replies] = jobs.receive(patience).value_or(Job());
  replies.send(counter.call<&Counter::add>(object.get().back()).get(patience));
  EXPECT_EQ(replies.receive(patience), 7);
}

TEST_F(Channels, OneIsFreedWithItsLastHandleAndNotBefore) {
  const auto make = [] {
    const Numbers made = connect().channel<int>(2);
    made.send(4);
    return std::vector{made};
  };
  std::vector<Numbers> channels = cluster.submit({}, make).get(patience);
  const int pid = host_in(cluster).pid;
  ASSERT_GT(pid, 0);
  EXPECT_EQ(channels.front().receive(patience), 4);
  channels.clear();
  EXPECT_TRUE(eventually([pid] { return is_gone(pid); }));
}

TEST_F(Channels, LosingItsProcessEndsEveryWait) {
  const Numbers channel = cluster.channel<int>(1);
  const auto consumer = cluster.submit({}, consume, channel);
  const int pid = host_in(cluster).pid;
  ASSERT_GT(pid, 0);
  ::kill(pid, SIGKILL);
  EXPECT_TRUE(throws(ErrorCode::failed, "Channel<int>", [&] { return consumer.get(patience); }));
  EXPECT_THROW(channel.send(1), Error);
}

TEST_F(Channels, ProducersThatFillEveryCpuDoNotStarveTheirConsumer) {
  const Numbers channel = cluster.channel<int>(4);
  const int count = all_cpus() + 6;
  const std::vector<Future<int>> producers = start_producers(cluster, channel, count, 100);
  const auto received = cluster.submit({}, consume, channel);
  get_all(producers, 2 * patience);
  channel.close();
  EXPECT_EQ(sorted(received.get(patience)), numbers_from(0, count * 100));
  EXPECT_TRUE(eventually([&] { return is_idle(cluster); }));
}

TEST_F(Channels, StagesThatWaitOrPollLendToThoseBeforeThem) {
  const auto forward = [](const Numbers& from, const Numbers& to, bool polls) {
    for (;;) {
      try {
        const std::optional<int> number = polls ? from.receive(0s) : from.receive();
        if (!number) return to.close();
        to.send(*number + 1);
      } catch (const Error& error) {
        if (error.code() != ErrorCode::timed_out) throw;
        std::this_thread::sleep_for(1ms);
      }
    }
  };
  const TaskOptions whole_node{.resources = {.cpus = largest_node().total.cpus}};
  constexpr int stages = 4;
  const Numbers last = cluster.channel<int>(2);
  Numbers first = last;
  for (int stage = 0; stage < stages; ++stage) {
    const Numbers next = std::exchange(first, cluster.channel<int>(2));
    cluster.submit(whole_node, forward, first, next, stage == 0);
  }
  const Future<int> source = cluster.submit(whole_node, produce, first, 0, 20);
  EXPECT_EQ(take(last, 20), numbers_from(stages, 20));
  source.get(patience);
  first.close();
  EXPECT_EQ(last.receive(patience), std::nullopt);
}

TEST_F(Channels, AWaitIsNoDeadlockThoughItsTaskHoldsWhatOtherWorkNeeds) {
  const std::uint64_t memory = largest_node().total.memory_bytes;
  const TaskOptions greedy{.resources = {.memory_bytes = memory},
                           .placement = {.node = largest_node().id}};
  const auto parent = [](const TaskOptions& options) {
    return connect().submit(options, [] { return 1; }).get();
  };
  const Numbers channel = cluster.channel<int>(1);
  const auto holder = cluster.submit(greedy, consume, channel);
  produce(channel, 0, 2);
  const Future<int> waiter = cluster.submit(without_cpu, parent, greedy);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return waiter.get(4s); }));
  channel.close();
  EXPECT_EQ(holder.get(patience), numbers_from(0, 2));
  EXPECT_EQ(waiter.get(patience), 1);
}

}  // namespace
}  // namespace tuned::testing
