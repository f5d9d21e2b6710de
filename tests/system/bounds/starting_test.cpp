// What a start finds: a damaged journal, low limits, and the folders of clusters that were killed.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "runtime/base/child/process_tree.hpp"
#include "tests/support/sanitizers.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;
using Files = std::map<fs::path, std::string>;

Files files_in(const fs::path& folder) {
  Files files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    std::ostringstream bytes;
    if (entry.is_regular_file())
      files[entry] = (bytes << std::ifstream(entry.path()).rdbuf(), bytes.str());
  }
  return files;
}

void overwrite(const fs::path& file, std::size_t at, const std::string& bytes) {
  std::fstream(file, std::ios::in | std::ios::out).seekp(static_cast<std::streamoff>(at)) << bytes;
}

class DamagedJournal : public ::testing::Test {
 protected:
  /// After each damage the head refuses, and changes nothing. Once restored, it has its users.
  void expect_refusals(const std::map<std::string, std::function<void()>>& damages) {
    const Files whole = files_in(state);
    for (const auto& [name, damage] : damages) {
      SCOPED_TRACE(name);
      damage();
      const Files before = files_in(state);
      const Finished refused =
          run({tuned_binary(), "head", "--state", state, "--listen", "127.0.0.1:0"});
      EXPECT_EQ(refused.status, 2);
      EXPECT_THAT(refused.err, AllOf(HasSubstr("journal.db is damaged"), HasSubstr("backup"),
                                     HasSubstr("move head.key")));
      EXPECT_TRUE(files_in(state) == before);
      for (const auto& [path, bytes] : whole) std::ofstream(path) << bytes;
    }
    daemons.restart_head();
    EXPECT_EQ(daemons.command_as(alices, {"jobs"}).status, 0);
  }

  TestCluster daemons{std::vector<TestNode>()};
  const fs::path alices = daemons.add_user("alice");
  const fs::path state = daemons.state("head");
  const fs::path journal = state / "journal.db";
  const fs::path log = state / "journal.db-wal";
};

TEST_F(DamagedJournal, OfAHeadThatWasStoppedIsRefused) {
  ASSERT_TRUE(daemons.stop());
  const std::size_t size = fs::file_size(journal);
  const std::size_t name = files_in(state).at(journal).rfind("alice");
  expect_refusals({{"emptied", [&] { fs::resize_file(journal, 0); }},
                   {"removed", [&] { fs::remove(journal); }},
                   {"less a byte", [&] { fs::resize_file(journal, size - 1); }},
                   {"less a page", [&] { fs::resize_file(journal, size - 4096); }},
                   {"garbage", [&] { overwrite(journal, 0, std::string(size, 'x')); }},
                   {"zeros", [&] { overwrite(journal, 0, std::string(size, '\0')); }},
                   {"a page of garbage", [&] { overwrite(journal, 4096, std::string(4096, 'x')); }},
                   {"another letter", [&] { overwrite(journal, name, "e"); }}});
}

TEST_F(DamagedJournal, OfAHeadThatWasKilledIsRefused) {
  ASSERT_TRUE(daemons.stop());  // The file itself then has a user, and only its log has the next.
  daemons.restart_head();
  daemons.add_user("bob");
  daemons.kill("head");
  expect_refusals({{"log removed", [&] { fs::remove(log); }},
                   {"log emptied", [&] { fs::resize_file(log, 0); }},
                   {"log cut", [&] { fs::resize_file(log, 9000); }},
                   {"log overwritten", [&] { overwrite(log, 100, std::string(100, 'x')); }},
                   {"only the log left", [&] { fs::resize_file(journal, 0); }}});
  EXPECT_THAT(daemons.command({"user", "list"}).out, HasSubstr("bob"));
}

TEST_F(DamagedJournal, IsNoObstacleOnceTheAdminHasDoneAsTold) {
  ASSERT_TRUE(daemons.stop());
  daemons.restart_head();
  daemons.add_user("bob");
  daemons.kill("head");
  fs::remove(log);
  fs::remove(state / "journal.db-serial");
  daemons.restart_head();
  EXPECT_THAT(daemons.command({"user", "list"}).out,
              AllOf(HasSubstr("alice"), Not(HasSubstr("bob"))));
}

TEST_F(DamagedJournal, OfAFirstStartThatWasKilledBeforeItsKeyIsMadeAnew) {
  ASSERT_TRUE(daemons.stop());
  fs::remove(state / "head.key");
  fs::resize_file(journal, 0);
  daemons.restart_head();
  daemons.kill("head");
  daemons.restart_head();
  EXPECT_THAT(daemons.command({"user", "list"}).out, HasSubstr("admin"));
}

TEST_F(DamagedJournal, OneFromAnEarlierReleaseIsNotAndKeepsItsUsersThroughAChange) {
  ASSERT_TRUE(daemons.stop());
  fs::remove(state / "journal.db-serial");
  fs::copy_file(FIXTURES "/journal-1.db", journal, fs::copy_options::overwrite_existing);
  daemons.restart_head();
  daemons.add_user("bob");
  daemons.kill("head");
  daemons.restart_head();
  EXPECT_THAT(daemons.command({"user", "list"}).out, AllOf(HasSubstr("guest"), HasSubstr("bob")));
}

class PrivateRun : public ::testing::Test {
 protected:
  /// `before` runs it.
  std::vector<std::string> search(const std::string& command,
                                  std::vector<std::string> before = {}) {
    const fs::path file = folder / (std::to_string(++searches_) + ".yaml");
    std::ofstream(file) << "command: [sh, -c, '" << command << "']\nquiet: true\n";
    before.insert(before.end(), {tuned_binary(), "run", file});
    return before;
  }

  TemporaryFolder folder;
  TemporaryFolder temporary;
  const ProcessOptions options{.env = {{"TMPDIR", temporary.path()}}, .cwd = folder.path()};

 private:
  int searches_ = 0;
};

TEST_F(PrivateRun, WithTooFewDescriptorsNamesTheLimit) {
  if (is_sanitized) GTEST_SKIP() << "UBSan needs a descriptor to check a virtual call";
  int status = -1;
  for (int limit = 16; status != 0; limit += 4) {
    ASSERT_LT(limit, 200);
    const Finished ended =
        run(search("echo loss=1", {"prlimit", "--nofile=" + std::to_string(limit)}), options);
    if (status = ended.status; status != 0) EXPECT_THAT(ended.err, HasSubstr("ulimit -n")) << limit;
    EXPECT_TRUE(fs::is_empty(temporary.path())) << limit;
  }
}

TEST_F(PrivateRun, WithTooFewProcessesNamesTheLimit) {
  if (is_sanitized) GTEST_SKIP() << "the sanitizers need threads of their own";
  if (::geteuid() != 0) GTEST_SKIP() << "it needs a Unix id that has no other process";
  const std::string id = std::to_string(1'900'000'000 + ::getpid());
  const std::vector<std::string> as_other{"setpriv", "--reuid=" + id, "--regid=" + id,
                                          "--clear-groups"};
  std::vector<std::string> probe = as_other;
  probe.insert(probe.end(), {tuned_binary(), "--version"});
  if (run(probe).status != 0) GTEST_SKIP() << "other users cannot run this build";
  for (const auto* own : {&folder, &temporary}) fs::permissions(own->path(), fs::perms::all);
  for (const int limit : {1, 4, 12, 14, 16}) {
    std::vector<std::string> before = as_other;
    before.insert(before.end(), {"prlimit", "--nproc=" + std::to_string(limit)});
    const Finished ended = run(search("echo loss=1", before), options);
    EXPECT_NE(ended.status, 0);
    EXPECT_THAT(ended.err, HasSubstr("`ulimit -u` is " + std::to_string(limit)));
  }
}

TEST_F(PrivateRun, RemovesTheFolderOfOneWhoseProcessesWereAllKilledAndNoOther) {
  const auto folders = [this] {
    return std::set<fs::path>(fs::directory_iterator(temporary.path()), {});
  };
  const auto hold = [this](const std::string& mark) {
    return search("touch " + (folder / mark).string() + "; sleep 1000");
  };
  Process live(hold("live"), options);
  ASSERT_TRUE(eventually([&] { return exists(folder / "live"); }));
  fs::create_directories(temporary / "tuned-ABCDEF/notes");
  std::set<fs::path> kept = folders();
  if (::geteuid() == 0) {
    const fs::path others = temporary / "tuned-others";
    fs::create_directory(others);
    for (const fs::path& own : kept) {
      if (is_symlink(own / ".temporary"))
        fs::copy_symlink(own / ".temporary", others / ".temporary");
    }
    ASSERT_EQ(::chown(others.c_str(), 4001, 4001), 0);
    kept.insert(others);
  }

  Process killed(hold("killed"), options);
  ASSERT_TRUE(eventually([&] { return exists(folder / "killed"); }));
  const std::vector<runtime::TreeMember> tree = runtime::tree_of(killed.pid());
  for (const int signal : {SIGSTOP, SIGKILL}) {
    for (const runtime::TreeMember& member : tree) ::kill(member.pid, signal);
    for (const runtime::TreeMember& member : tree) {
      if (signal == SIGKILL)
        ASSERT_TRUE(
            eventually([&] { return runtime::process_file(member.pid, "cmdline").empty(); }));
    }
  }
  killed.wait();
  ASSERT_EQ(folders().size(), kept.size() + 1);

  EXPECT_TRUE(eventually(
      [&] { return run(search("echo loss=1"), options).status == 0 && folders() == kept; }));
  EXPECT_TRUE(live.running());
}

}  // namespace
}  // namespace tuned::testing
