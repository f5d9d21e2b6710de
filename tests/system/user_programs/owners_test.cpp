// What ends with a program, and what does not.
#include <csignal>
#include <list>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/system/user_programs/sample.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

/// Whether the processes that the mode `hold` printed are all gone, or all there.
bool processes_are(bool gone, const Process& program) {
  std::istringstream words(program.out());
  int actor = 0;
  int daemon = 0;
  return words >> actor >> daemon && is_gone(actor) == gone && is_gone(daemon) == gone;
}

int shared_objects_of(const Process& daemon) {
  int count = 0;
  for (const auto& fd : fs::directory_iterator("/proc/" + std::to_string(daemon.pid()) + "/fd")) {
    std::error_code closed;
    if (fs::read_symlink(fd, closed).string().starts_with("/memfd:tuned-object")) ++count;
  }
  return count;
}

TEST(Owners, AKilledProgramLosesAllThatItOwnedAndItsTwinNothing) {
  TestCluster daemons;
  const TemporaryFolder folder;
  const Cluster cluster = connect(daemons.ticket());
  Process killed({sample_program(), "hold"}, on(daemons, {{"WAIT_FOR", folder / "go"}}));
  Process twin({sample_program(), "hold"}, on(daemons, {{"WAIT_FOR", folder / "go"}}));
  ASSERT_TRUE(has_spoken(killed) && has_spoken(twin)) << killed.err() << twin.err();
  EXPECT_EQ(shared_objects_of(daemons.daemon("head")), 2);

  killed.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] {
    return processes_are(true, killed) && cpus(cluster, &NodeInfo::available) == 1.5 &&
           shared_objects_of(daemons.daemon("head")) == 1;
  }));
  EXPECT_TRUE(processes_are(false, twin));
  EXPECT_EQ(cluster.actors().size(), 1U);
  EXPECT_EQ(cluster.groups().size(), 1U);

  touch(folder / "go");
  EXPECT_EQ(twin.wait(), 0);
  EXPECT_TRUE(cluster.actors().empty() && cluster.groups().empty() && is_idle(cluster));
  EXPECT_TRUE(eventually([&] { return processes_are(true, twin); }));
  for (const char* name : {"head", "a", "b"}) {
    const fs::path scopes = daemons.state(name) / "scopes/admin";
    EXPECT_TRUE(eventually([&] {
      return shared_objects_of(daemons.daemon(name)) == 0 &&
             (!fs::exists(scopes) || fs::is_empty(scopes));
    })) << name;
  }
}

TEST(Owners, APrivateClusterOpensNoPortAndEndsWithItsProgram) {
  for (const bool is_killed : {false, true}) {
    const TemporaryFolder signs;
    const TemporaryFolder scratch;
    Process program({sample_program(), "hold"},
                    {.env = {{"WAIT_FOR", signs / "go"}, {"TMPDIR", scratch.path()}}});
    ASSERT_TRUE(has_spoken(program)) << program.err();
    EXPECT_FALSE(fs::is_empty(scratch.path()));
    const std::string proc = "/proc/" + std::to_string(program.pid());
    std::stringstream tcp;
    tcp << std::ifstream(proc + "/net/tcp").rdbuf() << std::ifstream(proc + "/net/tcp6").rdbuf();
    for (const auto& fd : fs::directory_iterator(proc + "/fd")) {
      std::error_code closed;
      const std::string target = fs::read_symlink(fd, closed);
      if (!target.starts_with("socket:[")) continue;
      EXPECT_EQ(tcp.str().find(' ' + target.substr(8, target.size() - 9) + ' '), std::string::npos);
    }

    is_killed ? program.signal(SIGKILL) : touch(signs / "go");
    EXPECT_EQ(program.wait(), is_killed ? 128 + SIGKILL : 0);
    EXPECT_TRUE(
        eventually([&] { return processes_are(true, program) && fs::is_empty(scratch.path()); }));
  }
}

TEST(Owners, ADetachedActorOutlivesItsProgramAndIsFoundFromAnother) {
  const TestCluster daemons;
  ASSERT_EQ(run({sample_program(), "detach"}, on(daemons)).status, 0);
  const Cluster cluster = connect(daemons.ticket());
  const auto counter = cluster.find<Counter>("lasting");
  EXPECT_EQ(counter.call<&Counter::add>(1).get(), 101);
  EXPECT_THAT(run({sample_program(), "detach"}, on(daemons)).err,
              ::testing::HasSubstr("exists already"));

  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "SIGABRT",
                     [&] { counter.call<&Counter::crash>().get(); }));
  EXPECT_EQ(counter.call<&Counter::add>(2).get(), 102);
  counter.kill();
  EXPECT_TRUE(cluster.actors().empty());
}

TEST(Owners, TwentyClustersOfTwoUnixUsersShareAHost) {
  if (::geteuid() != 0) GTEST_SKIP() << "a second Unix user needs root";
  const TemporaryFolder folder;  // The other user may not be able to read the build folder.
  fs::copy(LIBRARY_FOLDER, folder.path(), fs::copy_options::recursive);
  fs::copy(sample_folder(1), folder.path());
  fs::copy(tuned_binary(), folder.path());
  fs::permissions(folder.path(), fs::perms::all);
  const auto as_user = [](int index, std::vector<std::string> command) {
    const std::string id = index % 2 == 0 ? "0" : "65534";
    command.insert(command.begin(), {"setpriv", "--reuid", id, "--regid", id, "--clear-groups",
                                     "--pdeathsig", "keep"});
    return command;
  };
  const auto ticket = [&](int index) { return folder / std::to_string(index) / "admin.ticket"; };
  const auto options = [&](int index) {
    return ProcessOptions{
        .env = {{"LD_LIBRARY_PATH", folder.path()}, {"TUNED_CLUSTER", ticket(index)}},
        .cwd = folder.path()};
  };
  std::list<Process> heads;
  for (int i = 0; i < 20; ++i) {
    heads.emplace_back(as_user(i, {folder / "tuned", "head", "--state", std::to_string(i),
                                   "--listen", "127.0.0.1:0"}),
                       options(i));
  }
  const auto all_work_from = [&](int first) {
    std::list<Process> programs;
    for (int i = first; i < 20; ++i) {
      ASSERT_TRUE(appears(ticket(i)));
      programs.emplace_back(as_user(i, {folder / "sample_program", "versions"}), options(i));
    }
    for (Process& program : programs) EXPECT_EQ(program.wait(), 0) << program.err();
  };
  all_work_from(0);
  heads.front().signal(SIGTERM);
  EXPECT_EQ(heads.front().wait(), 0);
  all_work_from(1);
  for (Process& head : heads) head.signal(SIGTERM);
  for (Process& head : heads) EXPECT_EQ(head.wait(), 0);
}

}  // namespace
}  // namespace tuned::testing
