// The hosts are what the other tests take them for.
#include <csignal>

#include "tests/system/hosts/on_hosts.hpp"
#include "tests/system/hosts/processes.hpp"
#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing {
namespace {

using Hosts = OnHosts;
using ::testing::HasSubstr;

/// Nothing listens there, so a host that is reached refuses.
bool answers(Host& from, const Host& to, const char* seconds) {
  const Finished dialled =
      from.run({"timeout", seconds, "bash", "-c", ": </dev/tcp/" + to.address() + "/9"});
  return dialled.err.find("Connection refused") != std::string::npos;
}

bool reaches(Host& from, const Host& to) { return answers(from, to, "20"); }

bool is_silent(Host& from, const Host& to) { return !answers(from, to, "0.2"); }

bool any_runs(const std::vector<ProcessRow>& processes) {
  for (const ProcessRow& live : all_processes()) {
    for (const ProcessRow& process : processes) {
      if (live.pid == process.pid) return true;
    }
  }
  return false;
}

TEST_F(Hosts, HaveTheirOwnNamesUsersAndDisks) {
  Host& one = network().add("one");
  Host& two = network().add("two");
  const std::vector<std::string> who{"sh", "-c", "uname -n; id -u; id -G; pwd"};
  EXPECT_EQ(one.run(who).out, "one\n2001\n2001\n/home/one\n");
  EXPECT_EQ(two.run(who).out, "two\n2002\n2002\n/home/two\n");

  EXPECT_EQ(one.run({"touch", "/tmp/mine", "mine"}).status, 0);
  EXPECT_EQ(one.as_root("find /tmp /home -name mine"), "/tmp/mine\n/home/one/mine\n");
  EXPECT_EQ(two.as_root("find /tmp /home -name mine"), "");
  EXPECT_FALSE(exists(two.outside(tuned_binary())));
}

TEST_F(Hosts, OneThatIsClosedOrBehindAGatewayOnlyDialsOut) {
  Host& open = network().add("open");
  Host& closed = network().add_closed("closed");
  Host& inner = network().add_behind(network().add("gateway"), 17000, "inner", 7000);
  EXPECT_TRUE(reaches(closed, open));
  EXPECT_TRUE(reaches(inner, open));
  EXPECT_TRUE(is_silent(open, closed));
  EXPECT_TRUE(is_silent(open, inner));
}

TEST_F(Hosts, ACutPartsTwoOfThemUntilItIsHealed) {
  Host& one = network().add("one");
  Host& two = network().add("two");
  Host& three = network().add("three");
  Network::cut(one, two);
  EXPECT_FALSE(Network::has_dropped(one, two));
  EXPECT_TRUE(eventually([&] { return !is_silent(one, two) || Network::has_dropped(one, two); }));
  EXPECT_TRUE(is_silent(one, two));
  EXPECT_TRUE(is_silent(two, one));
  EXPECT_TRUE(reaches(one, three));
  Network::heal(one, two);
  EXPECT_TRUE(reaches(one, two));
}

TEST_F(Hosts, KillingOneEndsEvenItsOrphans) {
  Host& host = network().add("one");
  Process& child = host.start({"sleep", "100"});
  ASSERT_EQ(host.run({"setsid", "--fork", "sleep", "100"}).status, 0);
  const std::vector<ProcessRow> orphans = descendants_of(host.pid());
  ASSERT_EQ(orphans.size(), 1U);
  host.kill();
  EXPECT_EQ(child.wait(), 128 + SIGKILL);
  EXPECT_FALSE(any_runs(orphans));
}

TEST_F(Hosts, EndWithATestThatIsKilled) {
  if (std::getenv("WAIT_TO_BE_KILLED") != nullptr) {
    Host& host = network().add("one");
    host.run({"setsid", "--fork", "sleep", "100"});
    Process& child = host.start({"sh", "-c", "echo runs; exec sleep 100"});
    ASSERT_TRUE(eventually([&] { return !child.out().empty(); }));
    std::cout << "ready" << std::endl;
    child.wait();
    return;
  }
  const std::string mounts = read_file("/proc/self/mountinfo");
  Process test({"/proc/self/exe", "--gtest_filter=Hosts.EndWithATestThatIsKilled"},
               {.env = {{"WAIT_TO_BE_KILLED", "1"}}});
  ASSERT_TRUE(eventually([&] { return test.out().ends_with("ready\n"); })) << test.out();
  const std::vector<ProcessRow> started = descendants_of(test.pid());
  EXPECT_EQ(started.size(), 6U);  // Two for the bridge, two for the host, and the two above.
  EXPECT_THAT(mounts, HasSubstr(" /proc "));
  EXPECT_EQ(read_file("/proc/self/mountinfo"), mounts);
  test.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return !any_runs(started); }));
}

}  // namespace
}  // namespace tuned::testing
