// Two hosts share storage. Each has its own bindfs mount of one folder, with its own caches.
#include <sched.h>
#include <sys/mount.h>

#include <list>

#include "tests/support/sanitizers.hpp"
#include "tests/system/overwriting/overwriting_test.hpp"

namespace tuned::testing {
namespace {

using Words = std::vector<std::string>;

/// The parameter says which locks the file system has.
class TwoHosts : public OverwritingTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (::access("/dev/fuse", R_OK | W_OK) != 0 || ::unshare(CLONE_NEWNS) != 0 ||
        ::mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
      GTEST_SKIP() << "this user may not mount a FUSE file system";
    }
    if (GetParam() == "none") {
      if (is_sanitized) GTEST_SKIP() << "AddressSanitizer must be the first library";
      surroundings.env.insert({{"LD_PRELOAD", FAILING_CALLS}, {"FAIL_LOCKS", "1"}});
    }
    fs::create_directory(server);
    write_text(server / "mounted", "");
    for (const fs::path& host : {first, second}) {
      fs::create_directory(host);
      Words words{"bindfs", "-f", "--multithreaded", server, host};
      if (GetParam() == "shared") words.emplace_back("--enable-lock-forwarding");
      const Process& mount = mounts_.emplace_back(words);
      ASSERT_TRUE(eventually([&] { return fs::exists(host / "mounted"); })) << mount.err();
    }
    storage = first;
  }

  void TearDown() override {
    program.reset();
    for (const fs::path& host : {first, second}) ::umount2(host.c_str(), MNT_DETACH);
  }

  /// The search, on a host whose processes the others cannot see.
  [[nodiscard]] Words unseen_command() const {
    Words words = command();
    words.insert(words.begin(), {"unshare", "--pid", "--kill-child", "--mount-proc"});
    return words;
  }

  [[nodiscard]] Finished on_second(const std::string& verb, const Words& flags) const {
    Words words{tuned_binary(), verb, second / "a"};
    words.insert(words.end(), flags.begin(), flags.end());
    return run(words, surroundings);
  }

  [[nodiscard]] std::vector<Json> states_on_second() const {
    const Finished shown = on_second("results", {"--json"});
    if (shown.out.empty()) throw std::runtime_error(shown.err);
    return each(Json::parse(shown.out).at("trials"), "/state");
  }

  /// Continues a search that was killed in trial 2, and checks the result on the server.
  void finish_on_second() {
    storage = second;
    last = run(command(), surroundings);
    ASSERT_EQ(last.status, 0) << last.err;
    storage = server;
    surroundings.env.erase("FAIL_LOCKS");
    EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 2, 1));
    EXPECT_THAT(names_in(server / "a", "experiment"), ElementsAre("experiment.db"));
  }

  fs::path server = folder / "server";
  fs::path first = folder / "first";
  fs::path second = folder / "second";

 private:
  std::list<Process> mounts_;
};
INSTANTIATE_TEST_SUITE_P(Locks, TwoHosts, ::testing::Values("shared", "local", "none"),
                         [](const auto& each) { return each.param; });

TEST_P(TwoHosts, OneRunsAtATimeAndTheOtherReadsAndThenContinuesIt) {
  start_until("2.3", unseen_command());
  for (const fs::path& place : {first, second, server}) {
    storage = place;
    const Finished twin = run(command(), surroundings);
    EXPECT_EQ(twin.status, 1);
    EXPECT_THAT(twin.err, HasSubstr("is running"));
  }
  const auto names = names_in(server / "a", "experiment");
  EXPECT_THAT(states_on_second(), ElementsAre("completed", "completed", "running"));
  EXPECT_EQ(on_second("report", {"-o", folder / "report.html"}).status, 0);
  EXPECT_EQ(names_in(server / "a", "experiment"), names);

  kill(*program);
  release("2.3");
  finish_on_second();
  EXPECT_EQ(lines_of(folder / "work").size(), 17U);
}

TEST_P(TwoHosts, AReaderLeavesAKilledRunsFolderAsItIs) {
  kill_at("2.3");
  const Contents before = contents_of(server);
  EXPECT_THAT(states_on_second(), ElementsAre("completed", "completed", "pending"));
  EXPECT_EQ(contents_of(server), before);
  finish_on_second();
}

TEST_P(TwoHosts, AnotherProgramThatReadsTheRecordCostsNoResult) {
  hold("2.3");
  start_until("1.2");
  storage = second;
  EXPECT_EQ(number_of("SELECT count(*) FROM trials"), 2);
  ASSERT_TRUE(eventually([&] { return fs::exists(server / "a/experiment.db-wal"); }));
  release("1.2");
  ASSERT_TRUE(reaches("2.3")) << program->err();
  kill(*program);
  release("2.3");
  fs::remove(server / "a/experiment.db-shm");
  finish_on_second();
}

TEST_P(TwoHosts, AReaderSeesWholeStatesOfABusyRunWithAnUpload) {
  write_text(dir / "search.yaml",
             "name: a\ncommand: echo loss={x}\nspace: {x: {uniform: [0, 1]}}\nnum_samples: 100\n"
             "searcher: random\nupload: " +
                 (first / "mirror").native());
  storage = first / "results";
  second /= "results";
  program.emplace(command(), surroundings);
  ASSERT_TRUE(eventually([&] { return fs::exists(server / "results/a/trials"); }));
  for (std::size_t seen = 0; program->running();) {
    const std::size_t count = states_on_second().size();
    EXPECT_GE(count, std::exchange(seen, count));
  }
  EXPECT_EQ(program->wait(), 0) << program->err();
  EXPECT_EQ(states_on_second(), std::vector<Json>(100, "completed"));
  second = second.parent_path() / "mirror";
  EXPECT_EQ(states_on_second(), std::vector<Json>(100, "completed"));
  second = second.parent_path();
}

TEST_P(TwoHosts, OfRunsThatStartTogetherAfterAKillOneGoesOn) {
  kill_at("2.3");
  hold("3.1");
  std::list<Process> rivals;
  for (const fs::path& host : {first, second, first, second}) {
    storage = host;
    rivals.emplace_back(command(), surroundings);
  }
  ASSERT_TRUE(eventually([&] { return std::ranges::count_if(rivals, &Process::running) == 1; }));
  release("3.1");
  std::multiset<int> statuses;
  for (Process& rival : rivals) statuses.insert(rival.wait());
  EXPECT_THAT(statuses, ElementsAre(0, 1, 1, 1));
  finish_on_second();
}

TEST_P(TwoHosts, ARunThatWasSuspendedKeepsItsFolderOrWritesNothingMore) {
  start_until("2.3", unseen_command());
  const pid_t tuned = std::stoi(text_of("/proc/" + std::to_string(program->pid()) + "/task/" +
                                        std::to_string(program->pid()) + "/children"));
  ::kill(tuned, SIGSTOP);
  surroundings.env["MARKS"] = folder / "other";  // Nothing holds up the second run.
  fs::create_directory(folder / "other");
  storage = second;
  const Finished rival = run(command(), surroundings);
  const Contents before = contents_of(server / "a/trials");
  release("2.3");
  ::kill(tuned, SIGCONT);
  const bool keeps_folder = GetParam() == "shared";
  EXPECT_EQ(rival.status, keeps_folder ? 1 : 0) << rival.err;
  EXPECT_EQ(program->wait(), keeps_folder ? 0 : 1) << program->err();
  EXPECT_EQ(contents_of(server / "a/trials") == before, !keeps_folder);
  EXPECT_EQ(states_on_second(), std::vector<Json>(4, "completed"));
}

}  // namespace
}  // namespace tuned::testing
