// Direct links that are cut while both hosts reach the head, and some that only look so.
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

class Cuts : public OnHosts {
 protected:
  void start_cluster(const std::string& node_timeout = "6") {
    desk = &network().add("desk");
    head = &network().add("head");
    far = &network().add("far");
    cluster.emplace(*desk, *head,
                    DaemonOptions{.cpus = 0, .flags = {"--node-timeout", node_timeout}});
    cluster->add_node(*far);
  }

  Process& start_caller(const std::string& way) {
    return cluster->start("admin", {install_program(*desk, "caller"), way});
  }

  static bool says(Process& program, const std::string& word) {
    return eventually([&] { return program.out().find(word) != std::string::npos; });
  }

  /// Returns once a cut that begins now has been noticed, which gives other links as long.
  void outlast_a_cut() {
    Host& other = network().add("other");
    other.write("admin.ticket", desk->read("admin.ticket"));
    Process& caller = other.start({install_program(other, "caller"), "call"},
                                  {.env = {{"TUNED_CLUSTER", other.home() / "admin.ticket"}}});
    ASSERT_TRUE(says(caller, "ready")) << caller.err();
    Network::cut(other, *far);
    ASSERT_TRUE(says(caller, "ended")) << caller.err();
  }

  void release() { far->write("/tmp/release", ""); }

  Host* desk = nullptr;
  Host* head = nullptr;
  Host* far = nullptr;
  std::optional<HostCluster> cluster;
};

TEST_F(Cuts, ARunningCallEndsAndTheNextGoesThroughTheRelay) {
  start_cluster();
  Process& caller = start_caller("call");
  ASSERT_TRUE(says(caller, "ready")) << caller.err();
  Network::cut(*desk, *far);
  EXPECT_TRUE(says(caller, "ended")) << caller.err();
  release();
  expect_ok(caller);
}

TEST_F(Cuts, ATaskEndsWhereOnlyOneDirectionIsCut) {
  start_cluster();
  Process& caller = start_caller("task");
  ASSERT_TRUE(says(caller, "ready")) << caller.err();
  far->as_root(
      "nft 'add table ip half; add chain ip half in { type filter hook input priority 0; };"
      "add rule ip half in ip saddr " +
      desk->address() + " drop'");
  EXPECT_TRUE(says(caller, "ok")) << caller.err();
}

TEST_F(Cuts, AnObjectGoesOnThroughTheRelay) {
  start_cluster();
  Host& near = network().add("near");
  cluster->add_node(near);
  Network::cut(*far, near, std::uint64_t{3} << 20U);
  expect_ok(start_caller("object"));
  EXPECT_TRUE(Network::has_dropped(*far, near));
}

TEST_F(Cuts, ALongCallWithAFullLinkBehindItIsNone) {
  start_cluster();
  Process& caller = start_caller("wait");
  ASSERT_TRUE(says(caller, "ready")) << caller.err();
  outlast_a_cut();
  release();
  expect_ok(caller);
}

TEST_F(Cuts, NorIsACallerThatIsOutOfEveryonesReach) {
  start_cluster();
  Process& caller = start_caller("wait");
  ASSERT_TRUE(says(caller, "ready")) << caller.err();
  Network::cut(*desk, *head);
  Network::cut(*desk, *far);
  outlast_a_cut();
  Network::heal(*desk, *far);
  Network::heal(*desk, *head);
  release();
  expect_ok(caller);
}

TEST_F(Cuts, CallsThroughTheRelayToABusyActorAreDeliveredAtExit) {
  start_cluster();
  Network::cut(*desk, *far);
  const std::string leaver = install_program(*desk, "leaver");
  Process& program =
      cluster->start("admin", {leaver, "busy", "far", "2000", "10000", "/tmp/release"});
  EXPECT_EQ(program.wait(), 0);
  EXPECT_EQ(program.err(), "");
  release();
  EXPECT_TRUE(eventually([&] {
    Process& count = cluster->start("admin", {leaver, "tally"});
    return count.wait() == 0 && count.out() == "2000";
  }));
}

}  // namespace
}  // namespace tuned::testing
