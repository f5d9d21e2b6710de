// What a node keeps apart, with root and without.
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include <csignal>

#include "runtime/base/files/hash.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/store/files/file_cache.hpp"
#include "tests/runtime/node/users/shell.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

using UnixUsers = AsRoot;

const uid_t id_at_start = ::geteuid();

std::vector<TestNode> one_node() { return {{.name = "a", .cpus = 2}}; }

TEST_F(UnixUsers, EachUserHasAnIdOfTheirOwnAndNoPrivilege) {
  const TemporaryFolder roots;
  const TestCluster daemons(
      {{.name = "a", .env = {{"USER", "root"}, {"LOGNAME", "root"}, {"TMPDIR", roots.path()}}}});
  const Cluster admin = connect(daemons.ticket());
  const Cluster ada = connect(daemons.add_user("ada"));
  const Cluster bob = connect(daemons.add_user("bob"));

  const std::string id = shell(ada, "id -u");
  EXPECT_GT(std::stoul(id), 2'000'200'000U);
  EXPECT_EQ(shell(bob, "id -u"), std::to_string(std::stoul(id) + 1));
  EXPECT_EQ(shell(admin, "id -u; echo $USER $TMPDIR"), "0\nroot " + roots.path().string());
  EXPECT_EQ(std::to_string(ada.submit({}, [] { return id_at_start; }).get()), id);
  EXPECT_EQ(id_of_a_trial(ada), id);
  EXPECT_EQ(id_of_a_trial(admin), "0");
  const auto nested = [] { return shell(connect(), "id -u"); };
  EXPECT_EQ(ada.submit({.resources = {.cpus = 0.1}}, nested).get(), id);

  // The worker's parent is the fork server.
  const std::string four = '\t' + id + '\t' + id + '\t' + id + '\t' + id + '\n';
  const std::string status = shell(ada, "cat /proc/$(cut -d' ' -f4 /proc/$PPID/stat)/status");
  for (const std::string& line :
       {"Uid:" + four, "Gid:" + four, std::string("CapPrm:\t0000000000000000"),
        std::string("CapAmb:\t0000000000000000"), std::string("NoNewPrivs:\t1")}) {
    EXPECT_THAT(status, HasSubstr(line));
  }
  EXPECT_EQ(shell(ada, "id -G; umask; echo $USER $LOGNAME"), id + "\n0077\nada ada");
  EXPECT_EQ(shell(ada, "touch $HOME/a $TMPDIR/b && stat -c %u:%a $HOME $TMPDIR"),
            id + ":700\n" + id + ":700");
  EXPECT_TRUE(ada.submit({}, [] { return std::ofstream("/dev/stderr").is_open(); }).get());

  const TestCluster other(one_node());
  EXPECT_NE(shell(connect(other.add_user("ada")), "id -u"), id);
}

TEST_F(KeptApart, AWorkerReachesNothingOfAnotherUserOrOfTheDaemons) {
  const TemporaryFolder folder;
  std::ofstream(folder / "shipped") << "private";
  TestCluster daemons({{.name = "a", .cpus = 2, .flags = {"--object-memory", "1K"}}});
  const Cluster bob = connect(daemons.add_user("bob"));
  const auto is_denied = [&bob](const std::string& command) {
    EXPECT_FALSE(can(bob, command)) << command;
  };

  for (const fs::path& ticket : {daemons.add_user("ada"), daemons.ticket()}) {
    const Cluster owner = connect(ticket);
    const auto actor = owner.spawn<Shell>({.env = {.files = {folder / "shipped"}}});
    const std::string process = std::to_string(on_the_host(actor.call<&Shell::process>().get()));
    EXPECT_EQ(std::to_string(owner.actors().at(0).pid), process);
    const std::string files =
        actor.call<&Shell::run>("ls -d $PWD/shipped $PWD.originals/* $(readlink /proc/$PPID/exe)")
            .get();
    ASSERT_EQ(std::ranges::count(files, '\n'), 2) << files;
    std::istringstream lines(files);
    for (std::string file; std::getline(lines, file);) {
      // A confined worker finds the host's /tmp there.
      ASSERT_TRUE(fs::exists(file.starts_with("/.host/") ? file.substr(6) : file)) << file;
      for (const char* verb : {"head -c1 ", "rm ", "touch ", "chmod 777 "}) is_denied(verb + file);
    }
    for (const char* part : {"/environ", "/mem", "/cwd/shipped", "/fd/1"}) {
      is_denied("head -c1 /proc/" + process + part);
    }
    for (const char* verb : {"kill -0 ", "renice 1 ", "prlimit --core=0 --pid ", "taskset -p 1 "}) {
      is_denied(verb + process);
    }
  }

  const Cluster admin = connect(daemons.ticket());
  const auto spill = [] {
    const auto object = connect().put(std::string(1'000'000, 'x'));
    return run_script("find ../../../.objects -type f | head -1 | xargs realpath");
  };
  EXPECT_THAT(admin.submit({}, spill).get(), StartsWith(daemons.state("a") / "scopes/.objects/"));
  for (const char* name :
       {"scopes/.objects", "cache", "user-homes/ada-2", "user-homes/ada-2/home"}) {
    is_denied("ls " + (daemons.state("a") / name).string());
  }
  for (const char* name :
       {"admin.ticket", "node.ticket", "head.key", "journal.db", "journal.db-wal"}) {
    is_denied("cat " + (daemons.state("head") / name).string());
  }
  const std::string node = std::to_string(daemons.daemon("a").pid());
  is_denied("cat /proc/" + node + "/environ");
  is_denied("kill -0 " + node);

  // What the node trusts is not even its own user's to change.
  const std::string program = "$(readlink /proc/$PPID/exe)";
  is_denied("chmod u+w " + program);
  is_denied("touch $(dirname " + program + ")/new");
  is_denied("mv $HOME $HOME.old");
  is_denied("mv $(dirname $PWD) $(dirname $PWD).old");
  EXPECT_THAT(shell(bob, "echo more >> shipped; cat shipped; chmod u+w $PWD.originals/shipped",
                    {.files = {folder / "shipped"}}),
              ::testing::AllOf(StartsWith("privatemore"),
                               HasSubstr(confining_daemon() == nullptr ? "not permitted" : "")));
}

TEST_F(KeptApart, TheNodeFollowsNoLinkThatAWorkerLeaves) {
  const TemporaryFolder folder;
  fs::create_directory(folder / "roots");
  touch(folder / "roots/file");
  const TestCluster daemons(one_node());
  const Cluster ada = connect(daemons.add_user("ada"));
  const auto actor = ada.spawn<Shell>({});
  const std::string own = actor.call<&Shell::run>("pwd").get();
  const std::string link = "ln -s " + (folder / "roots").string();
  ASSERT_EQ(actor.call<&Shell::run>(link + " $PWD.originals; " + link + " inner").get(), "");

  actor.kill();
  EXPECT_TRUE(eventually([&] { return !fs::exists(own) && !fs::is_symlink(own + ".originals"); }));
  EXPECT_TRUE(fs::exists(folder / "roots/file"));
}

TEST_F(KeptApart, NothingOfARemovedUserStaysEvenOnANodeThatWasDown) {
  const TemporaryFolder folder;
  touch(folder / "shipped");
  TestCluster daemons(two_nodes());
  const Cluster ada = connect(daemons.add_user("ada"));
  const Cluster bob = connect(daemons.add_user("bob"));
  std::vector<Actor<Shell>> actors;
  std::string id;
  const std::string mark = "99." + std::to_string(::getpid());
  while (actors.size() < 2) {  // One fills a node.
    actors.push_back(
        ada.spawn<Shell>({.resources = {.cpus = 1}, .env = {.files = {folder / "shipped"}}}));
    id = actors.back()
             .call<&Shell::run>(std::string("id -u; touch $HOME/kept $(mktemp -p /tmp) /dev/shm/")
                                    .append(mark)
                                    .append("; setsid sleep ")
                                    .append(mark)
                                    .append(" &"))
             .get();
  }
  const std::string nodes = daemons.state("a").string() + ' ' + daemons.state("b").string();
  const bool has_own_id = confining_daemon() == nullptr;
  std::string look = "exec 2>/dev/null; find " + nodes + " -path '*/ada-1*'; find /dev/shm -name " +
                     mark + "; grep -lxz '" + mark + "\\b' /proc/[0-9]*/cmdline";
  if (has_own_id) look += "; find /tmp /proc -maxdepth 1 -uid " + id;
  for (const char* name : {"a/cache/ada-1", "b/code/ada-1", "b/user-homes/ada-1/home/kept"}) {
    ASSERT_TRUE(fs::exists(daemons.state(name))) << name;
  }
  daemons.daemon("b").signal(SIGKILL);
  daemons.daemon("b").wait();

  ASSERT_EQ(daemons.command({"user", "remove", "ada"}).status, 0);
  daemons.add_node({.name = "b"});
  EXPECT_TRUE(eventually([&] { return run_script(look).empty(); })) << run_script(look);
  EXPECT_EQ(shell(bob, "id -u") != id, has_own_id);
  EXPECT_EQ(shell(connect(daemons.add_user("ada")), "ls -A $HOME; id -u"),
            std::to_string(std::stoul(id) + (has_own_id ? 2 : 0)));
}

TEST_F(UnixUsers, OnlyASystemFileThatAnyoneCanReachStandsIn) {
  // In mounts of its own, where /usr/local is empty.
  const auto check = [] {
    if (::unshare(CLONE_NEWNS) != 0 ||
        !run_script("mount --make-rslave / && mount -t tmpfs -o mode=755 none /usr/local")
             .empty()) {
      GTEST_SKIP() << "root may not mount here";
    }
    const fs::path path = "/usr/local/folder/library";
    fs::create_directory(path.parent_path());
    std::ofstream(path) << "text";
    fs::create_symlink(path, "/usr/local/link");
    proto::File file;
    file.set_hash(runtime::hash_bytes("text"));
    file.set_size(4);
    file.set_system_path("/usr/local/link");
    const auto found_with = [&](mode_t folder_mode, mode_t file_mode) {
      ::chmod(path.parent_path().c_str(), folder_mode);
      ::chmod(path.c_str(), file_mode);
      return runtime::store::SystemFiles({}).find("ada", file).value_or("");
    };
    EXPECT_EQ(found_with(0755, 0644), path);
    EXPECT_EQ(found_with(0755, 0600), "");
    EXPECT_EQ(found_with(0755, 04755), "");
    EXPECT_EQ(found_with(0700, 0644), "");
    EXPECT_EQ(found_with(0777, 0644), "");
  };
  std::thread(check).join();
}

TEST(RemoveTree, NoNestingIsTooDeep) {
  const TemporaryFolder folder;
  fs::create_directories(folder / "tree/1/taken");
  net::Fd level(::open((folder / "tree").c_str(), O_RDONLY | O_CLOEXEC));
  for (int depth = 0; depth < 1100; ++depth) {
    ASSERT_EQ(::mkdirat(level.get(), "deeper", S_IRWXU), 0);
    ::fchmod(level.get(), S_IRUSR | S_IXUSR);
    level = net::Fd(::openat(level.get(), "deeper", O_RDONLY | O_CLOEXEC));
  }
  level = {};
  EXPECT_TRUE(remove_tree(AT_FDCWD, (folder / "tree").c_str()));
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

}  // namespace
}  // namespace tuned::testing
