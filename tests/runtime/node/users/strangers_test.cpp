// A user's worker gets what any stranger on its host would, on a node with root or without.
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "net/local/hello.hpp"
#include "tests/runtime/node/users/shell.hpp"
#include "tests/support/errors.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;

bool is_confined() { return confining_daemon() != nullptr; }

/// A node whose owner has a home that anyone may read. It lies in /tmp, which a confined worker has
/// its own of, or else in the working directory.
class Strangers : public KeptApart, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    KeptApart::SetUp();
    if (IsSkipped()) return;
    const fs::path place = GetParam() ? fs::temp_directory_path() : fs::current_path();
    for (fs::path way = place; way != "/"; way = way.parent_path()) {
      if ((fs::status(way).permissions() & fs::perms::others_exec) == fs::perms::none) {
        GTEST_SKIP() << "no stranger can enter " << way;
      }
    }
    home = run_script("mktemp -d -p " + place.string());
    daemons.emplace(std::vector<TestNode>());
    as_owner("chmod 755 .");
  }

  void TearDown() override {
    daemons.reset();
    if (!home.empty()) fs::remove_all(home);
  }

  /// In their home.
  void as_owner(const std::string& script) const {
    ASSERT_EQ(run_script("cd " + home + " && umask 022 && " + script +
                         " && chown -hR --reference=" + daemons->ticket().string() + " ."),
              "");
  }

  Cluster start(std::vector<std::string> flags = {}) {
    daemons->add_node({.name = "a", .flags = std::move(flags), .env = {{"HOME", home}}});
    return new_user();
  }

  Cluster new_user() { return connect(daemons->add_user("user" + std::to_string(++users))); }

  [[nodiscard]] bool can_at_home(const Cluster& user, const std::string& command) const {
    return can(user, "cd " + home + " && " + command);
  }

  std::string home;
  std::optional<TestCluster> daemons;
  int users = 0;
};

INSTANTIATE_TEST_SUITE_P(, Strangers, ::testing::Bool(),
                         [](const auto& place) { return place.param ? "InTmp" : "Elsewhere"; });

TEST_P(Strangers, ReadWhatAnyoneMayAndChangeNothingOfTheOwners) {
  as_owner(
      "mkdir -p data/deep/er .ssh unlisted/inner common && echo 1 | tee data/set data/deep/er/key "
      ".ssh/id .netrc group unlisted/inner/file >/dev/null && cp /bin/true data/program && "
      "ln -s set data/link && ln -s ../.netrc data/sly && chmod 600 .netrc data/deep/er/key && "
      "chmod 640 group && chmod 700 .ssh && chmod 711 unlisted && chmod 777 common");
  const Cluster ada = start();
  for (const char* command :
       {"cat data/set data/link unlisted/inner/file", "ls . data/deep/er /", "data/program"}) {
    EXPECT_TRUE(can_at_home(ada, command)) << command;
  }
  // Confined users have one id, so no mode would keep them from each other's files there.
  EXPECT_EQ(can_at_home(ada, "echo 1 > common/new"), !is_confined());
  as_owner("touch common/later && chmod 600 common/later");
  EXPECT_FALSE(can_at_home(ada, "cat common/later"));
  EXPECT_EQ(shell(ada, "echo $USER $LOGNAME"), "user1 user1");
  for (const char* command :
       {"cat .netrc", "cat data/sly", "cat data/deep/er/key", "cat group", "cat .ssh/id",
        "stat .ssh/id", "ls .ssh", "ls unlisted", "ln .netrc $HOME/copy", "ln .netrc common/copy",
        "echo > new", "echo >> data/set", "truncate -s 0 data/set", "rm -f data/set",
        "mkdir data/new", "mv data other", "chmod 644 .netrc", "chmod 777 data",
        "touch data/set"}) {
    EXPECT_FALSE(can_at_home(ada, command)) << command;
  }
}

TEST_P(Strangers, NeverGetAPrivateFileThatIsMadeLater) {
  as_owner(
      "mkdir -p project/large && (cd project/large && seq 5000 | xargs touch) && touch "
      "project/old");
  const Cluster ada = start();
  ASSERT_TRUE(can_at_home(ada, "cat project/old project/large/4999"));
  as_owner("echo 1 | tee key project/key project/new >/dev/null && chmod 600 key project/key");
  EXPECT_TRUE(can_at_home(ada, "test -e key"));
  EXPECT_FALSE(can_at_home(ada, "cat key || cat project/key"));

  as_owner("touch project/large/key && chmod 600 project/old project/large/key");
  const Cluster bob = new_user();
  EXPECT_TRUE(can_at_home(bob, "cat project/new project/large/1"));
  EXPECT_FALSE(can_at_home(bob, "cat project/old || cat project/large/key"));
}

TEST_P(Strangers, GetEachPublicFileOfALargeTreeAndNoOther) {
  as_owner(
      "mkdir -p env/lib/deep env/bin && cp /bin/true env/bin && touch env/lib/deep/old && "
      "(cd env/lib && seq 5000 | xargs touch)");
  const Cluster ada = start();
  const Cluster bob = new_user();
  for (const Cluster& user : {ada, bob}) {
    EXPECT_TRUE(can_at_home(user, "env/bin/true && cat env/lib/5000 env/lib/deep/old"));
    EXPECT_TRUE(can(user,
                    "for at in . $HOME /tmp /dev/shm; do d=$(mktemp -d -p $at) && touch $d/a && "
                    "mkdir $d/b && ln $d/a $d/b && cat $d/b/a /proc/self/stat && rm -r $d || "
                    "exit; done"));
  }
  const std::string own = shell(ada, "touch $HOME/own && echo $HOME/own");
  EXPECT_FALSE(can(bob, "cat " + own));

  as_owner(
      "touch env/lib/deep/new && rm env/lib/1 && umask 077 && touch env/lib/1 env/lib/deep/key");
  EXPECT_TRUE(can_at_home(ada, "test -e env/lib/deep/key"));
  EXPECT_FALSE(can_at_home(ada, "cat env/lib/1 || cat env/lib/deep/key"));
  as_owner("rm env/lib/1 env/lib/deep/key");
  EXPECT_TRUE(can_at_home(new_user(), "cat env/lib/deep/new env/lib/deep/old"));
  as_owner("chmod 600 env/lib/deep/old");
  EXPECT_FALSE(can_at_home(new_user(), "cat env/lib/deep/old"));
}

TEST_P(Strangers, CannotConnectToTheOwnersSockets) {
  constexpr auto attach = [](const std::string& path, bool listens) {
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    const int socket = ::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const auto* name = reinterpret_cast<const sockaddr*>(&address);
    return listens ? ::bind(socket, name, sizeof address) == 0 && ::listen(socket, 8) == 0
                   : ::connect(socket, name, sizeof address) == 0;
  };
  const std::string agent = home + "/agent";
  if (agent.size() >= sizeof(sockaddr_un::sun_path)) GTEST_SKIP() << "the path is too long";
  ASSERT_TRUE(attach(agent, true));
  as_owner("chmod 755 agent");
  const Cluster ada = start();
  EXPECT_FALSE(ada.submit({}, attach, agent, false).get());
  EXPECT_TRUE(connect(daemons->ticket()).submit({}, attach, agent, false).get());
  const std::string own = shell(ada, "echo $HOME") + "/s";
  if (own.size() >= sizeof(sockaddr_un::sun_path)) return;
  EXPECT_TRUE(ada.submit({}, attach, own, true).get());
  EXPECT_TRUE(ada.submit({.env = {.vars = {{"OTHER", "1"}}}}, attach, own, false).get());
}

TEST_P(Strangers, GetWhatTheAdminAllowsButNeverTheState) {
  if (!is_confined()) GTEST_SKIP() << "on a root node, modes alone decide";
  as_owner(
      "mkdir -p closed/sets/old closed/out && touch closed/key closed/sets/a closed/sets/b.ticket "
      "closed/sets/old/node.id closed/sets/old/z closed/sets/old/z.ticket && "
      "ln -s sets closed/link && chmod -R go= closed");
  const Cluster ada =
      start({"--allow-read", home + "/closed/link", "--allow-write", home + "/closed/out"});
  EXPECT_TRUE(can_at_home(ada, "cat closed/link/a && echo 1 > closed/out/b"));
  EXPECT_TRUE(fs::exists(home + "/closed/out/b"));
  EXPECT_FALSE(can_at_home(ada, "cat closed/key || echo 1 > closed/sets/a"));
  EXPECT_FALSE(can_at_home(ada, "cd closed/sets; cat b.ticket || cat old/z || cat old/z.ticket"));
  for (const fs::path& path : {daemons->state("b").parent_path(), daemons->node_ticket()}) {
    const Finished refused = run({confining_daemon(), "node", "--join", daemons->node_ticket(),
                                  "--state", daemons->state("b"), "--allow-read", path});
    EXPECT_THAT(refused.err, HasSubstr("would open the node's state or ticket"));
  }
}

TEST_F(KeptApart, NotEvenATicketThatAnyoneMayReadReachesAConfinedWorker) {
  if (!is_confined()) GTEST_SKIP() << "on a root node, modes alone decide";
  const TestCluster daemons({{.name = "a"}});
  const fs::path ticket = daemons.add_user("ada");
  ASSERT_EQ(run_script("chmod a+r " + daemons.state("head").string() + "/*"), "");
  const Cluster ada = connect(ticket);
  for (const fs::path& file : {ticket, daemons.ticket(), daemons.state("head") / "journal.db"}) {
    EXPECT_FALSE(can(ada, "cat " + file.string())) << file;
  }
  const auto user_keyring = [] { return ::syscall(SYS_keyctl, 0, -4, 0); };
  EXPECT_EQ(ada.submit({}, user_keyring).get(), -1);
}

TEST_F(KeptApart, TemporaryFilesSharedMemoryAndCommandLinesAreEachUsersOwn) {
  const TestCluster daemons({{.name = "a"}});
  const Cluster ada = connect(daemons.add_user("ada"));
  const Cluster bob = connect(daemons.add_user("bob"));
  ASSERT_TRUE(can(bob, "true"));
  const std::string name = "kept-apart-" + std::to_string(::getpid());
  const std::string files = "/tmp/" + name + " /dev/shm/" + name + " $HOME/" + name;
  const auto actor = ada.spawn<Shell>({});
  const std::string made = actor.call<&Shell::run>("touch " + files + " && ls " + files).get();
  ASSERT_EQ(std::ranges::count(made, '\n'), 2) << made;
  const std::string segment = actor.call<&Shell::run>("ipcmk -M 8 -p 600 | tr -dc 0-9").get();
  ASSERT_FALSE(segment.empty());
  EXPECT_TRUE(can(ada, "cat /dev/shm/" + name));
  for (const Cluster& other : {bob, connect(daemons.add_user("eve"))}) {
    std::istringstream lines(made);
    for (std::string file; std::getline(lines, file);)
      EXPECT_FALSE(can(other, "cat " + file)) << file;
    EXPECT_FALSE(can(other, "ipcrm -m " + segment));
  }
  if (is_confined() || run({"unshare", "--mount", "true"}).status == 0) {
    const int process = on_the_host(actor.call<&Shell::process>().get());
    EXPECT_FALSE(can(bob, "cat /proc/" + std::to_string(process) + "/cmdline"));
  }
  EXPECT_EQ(actor.call<&Shell::run>("rm " + files + "; ipcrm -m " + segment).get(), "");
}

TEST_F(KeptApart, ProgramsTerminalsPythonAndTrialsKeepWorking) {
  const TestCluster daemons({{.name = "a", .cpus = 2}});
  const Cluster ada = connect(daemons.add_user("ada"));
  EXPECT_EQ(id_of_a_trial(ada), shell(ada, "id -u"));
  EXPECT_EQ(shell(ada,
                  "for at in . $HOME ${TMPDIR:-.}; do mkdir $at/d && cp /bin/true $at/t && "
                  "chmod 700 $at/t && mv $at/t $at/d && touch -d 2001-01-01 $at/d/t && $at/d/t && "
                  "rm -r $at/d; done; printf name > /proc/self/comm; head -c1 /dev/urandom "
                  "/etc/passwd /sys/devices/system/cpu/online > /dev/null; echo out > /dev/stdout"),
            "out");
  if (!fs::exists("/usr/bin/python3")) GTEST_SKIP() << "the rest needs Python";
  EXPECT_EQ(
      shell(ada,
            "/usr/bin/python3 -m venv --without-pip env && env/bin/python -c '"
            "import multiprocessing as m, os; os.open(os.ttyname(os.openpty()[1]), os.O_RDWR);"
            "print(sum(m.Pool(2).map(abs, [-1, -2])))'"),
      "3");
}

TEST_F(KeptApart, NoWorkerCanPoseAsAListenerThatHasEnded) {
  const TestCluster daemons({{.name = "a"}});
  const Cluster bob = connect(daemons.add_user("bob"));
  const std::string name = net::new_local_name();
  const std::string other = bob.submit({}, [] { return net::new_local_name(); }).get();
  if (name.substr(name.find_last_of("#-")) == other.substr(other.find_last_of("#-"))) {
    GTEST_SKIP() << "the kernel gives processes no marks of their own";
  }
  const auto pose = [](const std::string& taken) {
    static_cast<void>(net::listen_local(taken).release());
    return ::geteuid();
  };
  const uid_t id = bob.submit({}, pose, name).get();
  EXPECT_FALSE(net::connect_local({.local_name = name, .uid = id}));
}

TEST_F(KeptApart, AWorkerIsStillHeldToItsMemory) {
  const TestCluster daemons({{.name = "a"}});
  const auto hoard = [] {
    const std::vector<char> bytes(std::size_t{300} << 20U, 'x');
    while (bytes.back() == 'x') ::pause();
  };
  const auto task =
      connect(daemons.add_user("ada")).submit({.resources = {.memory_bytes = 100 << 20}}, hoard);
  EXPECT_TRUE(throws(ErrorCode::limit_exceeded, "memory limit", [&] { task.get(patience); }));
}

}  // namespace
}  // namespace tuned::testing
