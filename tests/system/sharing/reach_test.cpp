// Nodes that open no port, and the address that tickets carry.
#include <csignal>

#include "runtime/auth/ticket.hpp"
#include "tests/system/sharing/shared_cluster.hpp"

namespace tuned::testing {
namespace {

std::vector<TestNode> closed_nodes() {
  return {{.name = "a", .flags = {"--relay-only", "--tcp-only"}},
          {.name = "b", .flags = {"--relay-only", "--tcp-only"}}};
}

TEST(Relay, CarriesCallsInOrderAndObjectsBetweenClosedNodes) {
  const TestCluster daemons(closed_nodes(), {"--relay-only", "--tcp-only"});
  const Cluster cluster = connect(daemons.add_user("alice"));
  const auto counter = cluster.spawn<Counter>({.placement = {.node = "a"}});
  std::vector<Future<int>> sums;
  sums.reserve(2000);
  for (int i = 0; i < 2000; ++i) sums.push_back(counter.call<&Counter::add>(1));
  for (int expected = 0; const auto& sum : sums) ASSERT_EQ(sum.get(), ++expected);

  const auto add_from_afar = [](const Actor<Counter>& far, const std::vector<int>& data) {
    const int sum = far.call<&Counter::add>(data.back()).get();
    return connect().put(std::vector<int>(data.size(), sum));
  };
  const auto data = cluster.put(std::vector<int>(3'000'000, 5));
  const auto result = cluster.submit({.placement = {.node = "b"}}, add_from_afar, counter, data);
  EXPECT_EQ(result.get().get(), std::vector<int>(3'000'000, 2005));
}

TEST(Relay, ACrashOrALostNodeEndsTheCallsThatPassThroughIt) {
  TestCluster daemons(closed_nodes());
  const Cluster cluster = connect(daemons.ticket());
  const auto counter = cluster.spawn<Counter>({.placement = {.node = "a"}, .max_restarts = 1});
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "SIGABRT",
                     [&] { counter.call<&Counter::crash>().get(); }));
  EXPECT_EQ(counter.call<&Counter::add>(2).get(), 2);

  const auto put_there = [] { return connect().put(std::vector<char>(1'000'000)); };
  const auto data = cluster.submit({.placement = {.node = "b"}}, put_there).get();
  daemons.daemon("b").signal(SIGKILL);
  daemons.daemon("b").wait();
  EXPECT_TRUE(throws(ErrorCode::unavailable, "cannot reach", [&] { return data.get().size(); }));
}

TEST(Advertise, GivesTheAddressOfAllTicketsWhileTheHeadUsesItsOwn) {
  const TemporaryFolder folder;
  for (const std::string given : {"127.0.0.2:7000", "localhost"}) {
    const std::filesystem::path state = folder / given.substr(0, 3);
    const Process head({tuned_binary(), "head", "--state", state, "--listen", "127.0.0.1:0",
                        "--advertise", given});
    ASSERT_TRUE(eventually([&] { return exists(state / "admin.ticket"); })) << head.err();
    const std::string address = runtime::Ticket::read(state / "admin.ticket").head.address;
    EXPECT_THAT(address, ::testing::StartsWith(given));
    EXPECT_EQ(runtime::Ticket::read(state / "node.ticket").head.address, address);
    if (given != "localhost") continue;
    EXPECT_THAT(
        run({tuned_binary(), "user", "add", "eve", "--cluster", state / "admin.ticket"}).out,
        HasSubstr("address " + address + "\n"));
  }
  for (const std::string bad : {"0.0.0.0", "host:port", ":7000"}) {
    const Finished refused = run({tuned_binary(), "head", "--state", folder / "bad", "--listen",
                                  "127.0.0.1:0", "--advertise", bad});
    EXPECT_EQ(refused.status, 2) << bad;
    EXPECT_THAT(refused.err, HasSubstr("--advertise"));
  }
}

}  // namespace
}  // namespace tuned::testing
