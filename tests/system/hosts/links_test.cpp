// What passes between hosts, and by which way. programs/courier.cpp sends it and checks it.
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

constexpr std::size_t megabyte = std::size_t{1} << 20U;

class Links : public OnHosts {
 protected:
  HostCluster& start_head(Host& head, const DaemonOptions& options = {.cpus = 0}) {
    desk_ = &network().add("desk");
    file_transfer_ = install_program(*desk_, "courier");
    cluster_.emplace(*desk_, head, options).add_user("alice");
    return *cluster_;
  }

  Process& send(std::size_t bytes, const Host& near, const Host& far,
                std::vector<std::string> ways) {
    ways.insert(ways.begin(), {file_transfer_, std::to_string(bytes), near.name(), far.name()});
    return cluster_->start("alice", std::move(ways));
  }

  Host& desk() { return *desk_; }

 private:
  Host* desk_ = nullptr;
  std::string file_transfer_;
  std::optional<HostCluster> cluster_;
};

TEST_F(Links, AllWorksWithAClosedNodeAndTheHeadBehindAMappedPort) {
  Host& gateway = network().add("gateway");
  Host& head = network().add_behind(gateway, 17000, "head", HostCluster::port);
  HostCluster& cluster = start_head(head, {.flags = {"--advertise", gateway.address() + ":17000"}});
  Host& open = network().add("open");
  Host& closed = network().add_closed("closed");
  cluster.add_node(open);
  cluster.add_node(closed);

  const std::vector<std::string> ways{"calls",         "calls_between_workers",
                                      "objects",       "objects_between_workers",
                                      "shipped_files", "trial_files"};
  for (Process* courier :
       {&send(3 * megabyte, open, closed, ways), &send(3 * megabyte, closed, head, ways),
        &send(3 * megabyte, head, open, ways)}) {
    expect_ok(*courier);
  }
}

TEST_F(Links, BulkPassesThroughTheHeadOnlyWhereThereIsNoDirectWay) {
  Host& head = network().add("head");
  HostCluster& cluster = start_head(head);
  Host& open = network().add("open");
  Host& closed = network().add_closed("closed");
  cluster.add_node(open);
  cluster.add_node(closed);
  expect_ok(send(1, closed, open, {"calls_between_workers"}));  // Code does come from the head.

  constexpr std::size_t bulk = 8 * megabyte;
  const auto bytes_through_head = [&](const Host& near, const Host& far, const char* way) {
    const std::uint64_t before = head.received_bytes();
    expect_ok(send(bulk, near, far, {way}));
    return head.received_bytes() - before;
  };
  for (const char* way :
       {"calls", "calls_between_workers", "objects_between_workers", "trial_files"}) {
    EXPECT_LT(bytes_through_head(closed, open, way), bulk / 8) << way;
  }
  EXPECT_GT(bytes_through_head(open, closed, "objects_between_workers"), bulk);
}

TEST_F(Links, ACheckpointIsOnAnotherHostAfterTheFirstIsKilled) {
  HostCluster& cluster = start_head(network().add("head"));
  Host& first = network().add("first");
  Host& second = network().add_closed("second");
  cluster.add_node(first);
  Process& courier = send(5 * megabyte, first, second, {"lost_node"});
  const std::string rows = "tuned_results/wait_second_5242880/trials/000000/result.json";
  // Its row is written once the checkpoint counts.
  ASSERT_TRUE(eventually([&] { return !desk().read(rows).empty(); })) << courier.err();

  first.kill();
  cluster.add_node(second);
  expect_ok(courier);
}

TEST_F(Links, ATrialWhoseConnectionsAreAllResetGoesOnFromItsCheckpoint) {
  HostCluster& cluster = start_head(network().add("head"));
  Host& node = network().add("far");
  cluster.add_node(node);
  Process& courier = send(1000, node, node, {"lost_node"});
  const std::string rows = "tuned_results/wait_far_1000/trials/000000/result.json";
  ASSERT_TRUE(eventually([&] { return !desk().read(rows).empty(); })) << courier.err();
  if (desk().as_root("ss -HtnK dst " + node.address()).empty()) {
    GTEST_SKIP() << "`ss -K` needs CONFIG_INET_DIAG_DESTROY";
  }
  expect_ok(courier);
}

/// Ends the connections to a node's store, as a router that has forgotten them would. The trial's
/// own link stays. False where the kernel cannot do that.
bool break_links_to_store(Host& from, Host& node) {
  const std::string store =
      node.as_root(R"(ss -Hltnp | grep '"tuned"' | tr -s ' ' | cut -d ' ' -f 4 | tr -d '\n')");
  return !from.as_root("ss -HtnK dst " + store).empty();
}

TEST_F(Links, ACheckpointArrivesWholeThoughItsLinkIsCutOnTheWay) {
  HostCluster& cluster = start_head(network().add("head"));
  Host& node = network().add("far");
  cluster.add_node(node);
  constexpr std::size_t size = 32 * megabyte;
  Network::cut(node, desk(), size * 3 / 4);
  Process& courier = send(size, node, node, {"checkpoint"});
  ASSERT_TRUE(eventually([&] { return Network::has_dropped(node, desk()); })) << courier.err();
  const auto trial = desk().outside("tuned_results/return_far_33554432/trials/000000");
  EXPECT_TRUE(exists(trial));
  EXPECT_FALSE(exists(trial / "checkpoint_000001"));

  const bool is_broken = break_links_to_store(desk(), node);
  Network::heal(node, desk());
  expect_ok(courier);
  EXPECT_LT(desk().received_bytes(), size * 3 / 2) << "it began again";
  if (!is_broken) GTEST_SKIP() << "the link only stalled: `ss -K` needs CONFIG_INET_DIAG_DESTROY";
}

}  // namespace
}  // namespace tuned::testing
