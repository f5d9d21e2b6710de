// What is left after kill -9.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/system/hosts/below_users.hpp"
#include "tests/system/hosts/processes.hpp"
#include "tests/system/leftovers/keeper.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using Rows = std::vector<ProcessRow>;

/// The descendants of `ancestor`, once so many strays are among them.
Rows await_orphans(pid_t ancestor, int count) {
  Rows rows;
  EXPECT_TRUE(eventually([&] {
    rows = descendants_of(ancestor);
    return std::ranges::count(rows, stray_command_line, &ProcessRow::command_line) == count;
  }));
  return rows;
}

bool are_gone(const Rows& rows) { return std::ranges::all_of(rows, is_gone, &ProcessRow::pid); }

/// Shared memory has no name, so it lasts only while a process holds it.
int shared_objects_of(const Process& daemon) {
  int count = 0;
  for (const auto& fd : fs::directory_iterator("/proc/" + std::to_string(daemon.pid()) + "/fd")) {
    std::error_code closed;
    if (fs::read_symlink(fd, closed).string().starts_with("/memfd:tuned-object")) ++count;
  }
  return count;
}

class Kills : public ::testing::Test {
 protected:
  static constexpr int strays_of_holder = 3;  // An actor's, a task's and a trial's.

  [[nodiscard]] ProcessOptions on(const fs::path& ticket) const {
    return {.env = {{"TUNED_CLUSTER", ticket}, {"TMPDIR", temporary.path()}}, .cwd = folder.path()};
  }

  TemporaryFolder folder;
  TemporaryFolder temporary;
};

TEST_F(Kills, AProgramWithAPrivateClusterLeavesNothing) {
  Process program({HOLDER, "hold"}, on({}));
  const Rows started = await_orphans(program.pid(), strays_of_holder);
  EXPECT_FALSE(fs::is_empty(temporary.path()));
  program.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(started) && fs::is_empty(temporary.path()); }));
}

TEST_F(Kills, AProgramLeavesNothingOnItsCluster) {
  TestCluster daemons({{.name = "a"}});
  Process program({HOLDER, "hold"}, on(daemons.ticket()));
  Rows started = await_orphans(daemons.daemon("a").pid(), strays_of_holder);
  std::erase_if(started, [](const ProcessRow& row) {  // The launcher, and idle fork servers.
    return row.cwd.find("/scopes/") == std::string::npos;
  });
  EXPECT_EQ(started.size(), 2U * strays_of_holder);
  EXPECT_GT(shared_objects_of(daemons.daemon("a")), 0);
  program.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(started); }));
  for (const char* name : {"head", "a"}) {
    EXPECT_TRUE(eventually([&] {
      return shared_objects_of(daemons.daemon(name)) == 0 &&
             below_users(daemons.state(name) / "scopes").empty();
    })) << name;
  }
  EXPECT_TRUE(fs::is_empty(temporary.path()));
}

TEST_F(Kills, ANodeWithoutAStateFolderLeavesNothing) {
  const TestCluster daemons(std::vector<TestNode>{});
  Process node({tuned_binary(), "node", "--join", daemons.node_ticket()}, on({}));
  const Process program({HOLDER, "hold"}, on(daemons.ticket()));
  const Rows started = await_orphans(node.pid(), strays_of_holder);
  EXPECT_FALSE(fs::is_empty(temporary.path()));
  node.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(started) && fs::is_empty(temporary.path()); }));
}

TEST_F(Kills, ANodeWithAStateFolderLeavesOnlyItsCache) {
  TestCluster daemons({{.name = "a", .flags = {"--object-memory", "1K"}}});
  const Process program({HOLDER, "hold"}, on(daemons.ticket()));
  const Rows started = await_orphans(daemons.daemon("a").pid(), strays_of_holder);
  const fs::path state = daemons.state("a");
  EXPECT_FALSE(fs::is_empty(state / "scopes/.objects"));
  daemons.daemon("a").signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(started); }));
  EXPECT_TRUE(fs::is_empty(state / "scopes"));
  EXPECT_FALSE(fs::exists(state / "cache/.incoming"));
  EXPECT_FALSE(below_users(state / "code").empty());
}

TEST_F(Kills, ANodeThatIsStartedAgainWaitsForTheCleaningAfterItsOldSelf) {
  TestCluster daemons({{.name = "a"}});
  const pid_t launcher = descendants_of(daemons.daemon("a").pid()).at(0).pid;
  const auto has_scopes_open = [&](pid_t pid) {
    std::error_code gone;
    for (fs::directory_iterator fd("/proc/" + std::to_string(pid) + "/fd", gone); fd != end(fd);
         fd.increment(gone)) {
      if (fs::equivalent(*fd, daemons.state("a") / "scopes", gone)) return true;
    }
    return false;
  };
  ::kill(launcher, SIGSTOP);
  daemons.daemon("a").signal(SIGKILL);
  daemons.daemon("a").wait();
  write_file(daemons.state("a") / "scopes/old", "text");
  Process node(
      {tuned_binary(), "node", "--join", daemons.node_ticket(), "--state", daemons.state("a")});
  EXPECT_TRUE(eventually([&] { return has_scopes_open(node.pid()); }));
  EXPECT_EQ(daemons.command({"status"}).status, 0);
  EXPECT_TRUE(descendants_of(node.pid()).empty() && fs::exists(daemons.state("a") / "scopes/old"));
  ::kill(launcher, SIGCONT);

  EXPECT_TRUE(eventually([&] { return node.err().find(" offers ") != std::string::npos; }));
  EXPECT_TRUE(eventually([&] { return is_gone(launcher); }));
  EXPECT_FALSE(fs::exists(daemons.state("a") / "scopes/old"));
  node.signal(SIGTERM);
  EXPECT_EQ(node.wait(), 0);
}

TEST_F(Kills, AWorkerOfAnActorOrATaskTakesItsStraysAndItsFolderAlong) {
  const Cluster cluster = connect();
  const auto actor = cluster.spawn<Keeper>({});
  const int of_actor = actor.call<&Keeper::make_litter>().get();
  const auto task = cluster.submit({}, [] { return litter() + ::pause(); });
  Rows strays = await_orphans(::getpid(), 2);
  std::erase_if(strays, [](const auto& row) { return row.command_line != stray_command_line; });
  ASSERT_EQ(strays.size(), 2U);
  for (const ProcessRow& stray : strays) {
    // Its worker adopts it when the process in between has ended.
    pid_t worker = 0;
    ASSERT_TRUE(eventually([&] {
      const Rows all = all_processes();
      worker = std::ranges::find(all, stray.pid, &ProcessRow::pid)->parent;
      return ::getsid(worker) != ::getsid(stray.pid);
    }));
    EXPECT_TRUE(fs::exists(fs::path(stray.cwd) / "litter"));
    ::kill(worker, SIGKILL);
    EXPECT_TRUE(eventually([&] { return is_gone(stray.pid) && !fs::exists(stray.cwd); }));
  }
  EXPECT_TRUE(is_gone(of_actor));
}

TEST_F(Kills, AStrayEndsWithAnActorThatEndsInPeace) {
  auto actor = connect().spawn<Keeper>({});
  const Rows strays = await_orphans(actor.call<&Keeper::make_litter>().get(), 1);
  actor = {};
  EXPECT_TRUE(eventually([&] { return are_gone(strays); }));
}

TEST_F(Kills, AHeadTakesItsRunningHookAlong) {
  write_file(folder / "hook", R"sh(#!/bin/sh
sleep 300 &
wait
)sh");
  fs::permissions(folder / "hook", fs::perms::owner_all);
  TestCluster daemons({}, {"--env-hook", folder / "hook"});
  const Process program({HOLDER, "hold"}, on(daemons.ticket()));
  const Rows started = await_orphans(daemons.daemon("head").pid(), 1);
  daemons.daemon("head").signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return are_gone(started); }));
}

}  // namespace
}  // namespace tuned::testing
