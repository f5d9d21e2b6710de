// The ways in which a node with several users may be started.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <csignal>

#include "runtime/base/new_calls.hpp"
#include "tests/runtime/node/users/shell.hpp"
#include "tests/support/errors.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;
using Words = std::vector<std::string>;

/// A head without CPUs, and a copy of tuned from which a test starts one node in its own way.
class Site {
 public:
  explicit Site(fs::perms permissions) {
    fs::copy(LIBRARY_FOLDER, folder.path(), fs::copy_options::recursive);
    fs::copy(tuned_binary(), folder.path());
    fs::copy(daemons.node_ticket(), folder.path());
    run_script("chmod -R a+rX " + folder.path().string());
    fs::permissions(folder.path(), permissions);
  }

  /// `before` is a command that runs the rest. False where the node has ended.
  bool start(Words before, const Words& flags, const std::string& temporary = "/tmp") {
    if (node && node->running()) node->signal(SIGTERM);
    if (node) node->wait();
    before.insert(before.end(), {folder / "tuned", "node", "--join", folder / "node.ticket"});
    before.insert(before.end(), flags.begin(), flags.end());
    node.emplace(
        before, ProcessOptions{.env = {{"LD_LIBRARY_PATH", folder.path()}, {"TMPDIR", temporary}}});
    const auto has_joined = [this] { return node->err().find(" offers ") != std::string::npos; };
    return eventually([&] { return has_joined() || !node->running(); }) && has_joined();
  }

  TemporaryFolder folder;
  TestCluster daemons{std::vector<TestNode>()};
  std::optional<Process> node;
};

using RootNode = AsRoot;

const Words strict_umask{"sh", "-c", "umask 077; exec \"$@\"", "sh"};

/// Ranges that no test beside this one has.
std::string free_ids(unsigned count, unsigned offset = 0) {
  const unsigned first = 0x70000000U + 16U * static_cast<unsigned>(::getpid()) + offset;
  return std::to_string(first) + '-' + std::to_string(first + count - 1);
}

TEST_F(RootNode, WorksUnderAFolderThatOnlyRootCanEnterAndAStrictUmask) {
  if (run({"unshare", "--mount", "true"}).status != 0) GTEST_SKIP() << "root may not mount here";
  Site site(fs::perms::owner_all);
  const Cluster ada = connect(site.daemons.add_user("ada"));
  const std::string closed = site.folder.path();
  for (const Words& flags :
       {Words{"--state", closed + "/deep/state"}, Words{"--state", closed}, Words{}}) {
    ASSERT_TRUE(site.start(strict_umask, flags, closed)) << site.node->err();
    EXPECT_EQ(id_of_a_trial(ada), shell(ada, "id -u"));
    EXPECT_THAT(shell(ada, "touch $HOME/a $TMPDIR/b && pwd"), StartsWith(closed + '/'));
    EXPECT_THAT(shell(ada, "cat " + closed + "/node.ticket"), HasSubstr("No such file"));
    EXPECT_EQ(fs::status(closed).permissions(), fs::perms::owner_all);
    EXPECT_EQ(run_script("grep " + closed + " /proc/mounts"), "");
  }
}

TEST_F(RootNode, KeepsWorkersFilesElsewhereWhereItMayNotMount) {
  Site site(fs::perms::owner_all);
  const Cluster ada = connect(site.daemons.add_user("ada"));
  Words contained{"setpriv", "--bounding-set", "-sys_admin"};
  contained.insert(contained.end(), strict_umask.begin(), strict_umask.end());
  ASSERT_TRUE(site.start(contained, {"--state", site.folder / "state", "--trust-users"},
                         site.folder.path()))
      << site.node->err();
  EXPECT_THAT(site.node->err(), HasSubstr("give a --state such as"));
  const std::string id = id_of_a_trial(ada);
  EXPECT_GT(std::stoul(id), 0U);

  const fs::path home = shell(ada, "echo $HOME");
  ASSERT_TRUE(fs::exists(home));
  site.node->signal(SIGTERM);
  EXPECT_EQ(site.node->wait(), 0);
  EXPECT_FALSE(fs::exists(home));
}

TEST_F(RootNode, ThatMayNotMountServesOnlyTheAdminAndSaysSo) {
  Site site(fs::perms::all);
  const fs::path ticket = site.daemons.add_user("ada");
  const Words contained{"setpriv", "--bounding-set", "-sys_admin"};
  ASSERT_TRUE(site.start(contained, {"--name", "contained"})) << site.node->err();
  const auto says_so = ::testing::AllOf(HasSubstr("only the admin"), HasSubstr("command lines"),
                                        HasSubstr("--trust-users"));
  EXPECT_THAT(site.node->err(), says_so);
  EXPECT_THAT(site.daemons.command_as(ticket, {"nodes"}).out, says_so);
  const Cluster ada = connect(ticket);
  const auto task = ada.submit({}, node_name);
  EXPECT_EQ(connect(site.daemons.ticket()).submit({}, node_name).get(), "contained");

  ASSERT_TRUE(site.start(contained, {"--name", "trusting", "--trust-users"})) << site.node->err();
  EXPECT_EQ(task.get(), "trusting");
  EXPECT_NE(shell(ada, "id -u"), "0");
}

TEST_F(RootNode, TakesIdsFromTheGivenRangeUntilItIsUsedUp) {
  const TestCluster daemons({{.name = "a", .flags = {"--user-ids", free_ids(1)}}});
  const std::string id = shell(connect(daemons.add_user("ada")), "id -u");
  EXPECT_EQ(id + '-' + id, free_ids(1));
  const Cluster bob = connect(daemons.add_user("bob"));
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "wider --user-ids", [&] { shell(bob, "true"); }));
  EXPECT_EQ(shell(connect(daemons.ticket()), "id -u"), "0");
}

TEST_F(RootNode, RefusesIdsThatAreNotFree) {
  const TestNode node{.name = "a", .flags = {"--user-ids", free_ids(4)}};
  TestCluster other({node});
  other.add_node({.name = "b", .flags = node.flags});  // One cluster's nodes share their ids.
  Site site(fs::perms::owner_all);
  for (const auto& [range, words] :
       std::map<std::string, std::string>{{"70000", "FIRST-LAST"},
                                          {"9-8", "FIRST-LAST"},
                                          {"70000-70999x", "FIRST-LAST"},
                                          {"70000-4294967296", "FIRST-LAST"},
                                          {"70000-4294967295", "a range without"},
                                          {"0-10", "0 (root)"},
                                          {"1-65534", "the account"},
                                          {free_ids(4, 3), "another cluster's node"}}) {
    EXPECT_FALSE(site.start({}, {"--user-ids", range})) << range;
    EXPECT_THAT(site.node->err(), HasSubstr(words));
  }
  EXPECT_TRUE(site.start({}, {"--user-ids", free_ids(4, 4)})) << site.node->err();
}

TEST_F(RootNode, WithOneMappedIdRunsOnlyTheAdminsWorkers) {
  const Words contained{"unshare", "--map-root-user"};
  if (run({"unshare", "--map-root-user", "true"}).status != 0) GTEST_SKIP() << "no user namespaces";
  Site site(fs::perms::owner_all);
  EXPECT_FALSE(site.start(contained, {"--user-ids", free_ids(4)}));
  EXPECT_THAT(site.node->err(), HasSubstr("user namespace lacks"));

  ASSERT_TRUE(site.start(contained, {"--trust-users"})) << site.node->err();
  EXPECT_EQ(shell(connect(site.daemons.ticket()), "id -u"), "0");
  const Cluster ada = connect(site.daemons.add_user("ada"));
  EXPECT_TRUE(throws(ErrorCode::unavailable, "no free ids", [&] { shell(ada, "true"); }));
}

const bool is_root = ::geteuid() == 0;
const Words as_user = is_root ? Words{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                                      "--pdeathsig=keep"}
                              : Words{};

/// For this thread and all that it starts.
void take_landlock_away() {
  std::array<sock_filter, 4> steps{
      {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, runtime::new_call::landlock_create_ruleset, 0, 1),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog filter{4, steps.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), 0);
}

TEST(NodeWithoutRoot, ThatCannotConfineServesOnlyTheAdminAndSaysSo) {
  const auto check = [] {
    Site site(fs::perms::all);
    const fs::path ticket = site.daemons.add_user("ada");
    take_landlock_away();
    ASSERT_TRUE(site.start(as_user, {"--name", "old"})) << site.node->err();
    const auto says_so = ::testing::AllOf(HasSubstr("only the admin"), HasSubstr("--trust-users"));
    EXPECT_THAT(site.node->err(), says_so);
    EXPECT_THAT(site.daemons.command_as(ticket, {"nodes"}).out, says_so);
    EXPECT_EQ(connect(site.daemons.ticket()).submit({}, node_name).get(), "old");

    const Cluster ada = connect(ticket);
    const auto task = ada.submit({}, node_name);
    const auto group = ada.reserve({.bundles = {{.cpus = 0.1}}});
    for (const bool after_a_restart : {false, true}) {
      if (after_a_restart) {
        site.daemons.kill("head");
        site.daemons.restart_head();
      }
      EXPECT_TRUE(eventually([&] {
        const std::string why = site.daemons.command_as(ticket, {"why"}).out;
        return why.find("--trust-users") != why.rfind("--trust-users");
      }));
    }
    EXPECT_FALSE(task.ready());
    ASSERT_TRUE(site.start(as_user, {"--name", "trusting", "--trust-users"})) << site.node->err();
    EXPECT_EQ(task.get(), "trusting");
  };
  std::thread(check).join();
}

TEST(NodeWithoutRoot, RunsTrustedUsersUnderItsOwnIdAndRefusesARange) {
  Site site(fs::perms::all);
  EXPECT_FALSE(site.start(as_user, {"--user-ids", "70000-70999"}));
  EXPECT_THAT(site.node->err(), HasSubstr("--user-ids needs root"));

  ASSERT_TRUE(site.start(as_user, {"--state", site.folder / "state", "--trust-users"}))
      << site.node->err();
  const std::string id = std::to_string(is_root ? 65534 : ::geteuid());
  EXPECT_EQ(id_of_a_trial(connect(site.daemons.add_user("ada"))), id);
  EXPECT_EQ(shell(connect(site.daemons.add_user("bob")), "id -u"), id);
  EXPECT_EQ(shell(connect(site.daemons.ticket()), "id -u"), id);

  ASSERT_EQ(site.daemons.command({"user", "remove", "ada"}).status, 0);
  const std::string look = "find " + (site.folder / "state").string() + " -name ada-1";
  EXPECT_TRUE(eventually([&] { return run_script(look).empty(); }));
}

}  // namespace
}  // namespace tuned::testing
