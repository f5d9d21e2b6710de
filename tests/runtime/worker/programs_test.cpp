// Whole programs: how their workers end, what they link, and what a rebuild changes.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/sanitizers.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

ProcessOptions on(const TestCluster& cluster, const std::string& user = "") {
  return {.env = {{"TUNED_CLUSTER", user.empty() ? cluster.ticket() : cluster.add_user(user)}}};
}

TEST(WorkerExit, StaticDestructorsRunWhenTheProgramReturns) {
  const TestCluster cluster;
  for (const ProcessOptions& options : {ProcessOptions(), on(cluster)}) {
    const Finished program = run({PROGRAMS "worker_exiter"}, options);
    EXPECT_THAT(program.out, AllOf(HasSubstr("static destructor of the actor"),
                                   HasSubstr("static destructor of the task"),
                                   HasSubstr("static destructor of its child")));
    EXPECT_EQ(program.err, "");
  }
}

TEST(WorkerExit, AHandlerThatHangsIsEnded) {
  const Finished program =
      run({PROGRAMS "worker_exiter", "hang"}, {.env = {{"TUNED_MAX_WRAP_UP_S", "1"}}});
  EXPECT_EQ(program.status, 0);
  EXPECT_THAT(program.err, HasSubstr("its exit handlers took too long"));
}

TEST(WorkerExit, ASlowDestructorAndASlowHandlerAreWaitedFor) {
  const Finished program = run({PROGRAMS "worker_exiter", "slow"});
  EXPECT_THAT(program.out, AllOf(HasSubstr("the slow destructor has ended"),
                                 HasSubstr("static destructor of the actor"),
                                 HasSubstr("static destructor of the task")));
  EXPECT_THAT(program.err, HasSubstr("waiting up to 1800 s"));
}

TEST(WorkerExit, ASanitizerReportsLeaksAndCrashesItself) {
  if (is_sanitized) GTEST_SKIP() << "Its reports would fail the run.";
  EXPECT_THAT(run({PROGRAMS "worker_exiter_checked"}).err, Not(HasSubstr("LeakSanitizer")));
  EXPECT_THAT(run({PROGRAMS "worker_exiter_checked", "leak"}).err,
              HasSubstr("LeakSanitizer: detected memory leaks"));
  const Finished crashed = run({PROGRAMS "worker_exiter_checked", "crash"});
  EXPECT_THAT(crashed.err, HasSubstr("AddressSanitizer: SEGV"));
  EXPECT_THAT(crashed.out, Not(HasSubstr("Backtrace")));
}

TEST(RebuiltClient, GetsAnErrorWhereverAShapeDiffersAlsoAfterARestartOfTheHead) {
  TestCluster cluster;
  const auto on_a = on(cluster);
  const char* all_ran = "ran ran ran ran ran ran 7";
  ASSERT_EQ(run({PROGRAMS "worker_service_1", "spawn"}, on_a).out, all_ran);
  cluster.kill("head");
  cluster.restart_head();
  EXPECT_EQ(run({PROGRAMS "worker_service_2"}, on_a).out,
            "refused refused refused refused refused refused 7");
  EXPECT_EQ(run({PROGRAMS "worker_service_1"}, on_a).out, all_ran);

  const int pid = nlohmann::json::parse(cluster.command({"actors", "--json"}).out).at(0).at("pid");
  EXPECT_EQ(fs::read_symlink("/proc/" + std::to_string(pid) + "/exe").filename(),
            "worker_service_1");
  EXPECT_THAT(cluster.command({"actors"}).out, HasSubstr(' ' + std::to_string(pid) + ' '));
}

class LibraryInParts : public ::testing::Test {
 protected:
  LibraryInParts() {
    fs::permissions(folder_.path(), fs::perms::others_exec, fs::perm_options::add);
    fs::copy(PROGRAMS "parts", home_);
  }

  std::string answer(std::vector<std::string> arguments, ProcessOptions options) const {
    arguments.insert(arguments.begin(), PROGRAMS "worker_parts_user");
    options.env["LD_LIBRARY_PATH"] = home_;
    return run(arguments, options).out;
  }

  TemporaryFolder folder_;
  std::string home_ = fs::canonical(folder_.path()) / "parts";
};

TEST_F(LibraryInParts, RunsWhereTheNodeHasItsFolder) {
  EXPECT_EQ(answer({}, {}), "42");
  const TestCluster cluster;
  EXPECT_EQ(answer({}, on(cluster)), "42");
}

TEST_F(LibraryInParts, ElsewhereTheErrorSaysWhatToShipAndThatHelps) {
  const TestCluster cluster;
  const std::string away = folder_ / "away";
  EXPECT_THAT(answer({home_, away}, on(cluster)),
              AllOf(HasSubstr("libparts_core.so may load more files from its folder " + home_),
                    HasSubstr("Env::files")));
  fs::rename(away, home_);
  EXPECT_EQ(answer({home_, away, "ship"}, on(cluster)), "42");
}

TEST_F(LibraryInParts, AFolderThatIsClosedToStrangersIsNotShownToAnotherUser) {
  const TestCluster cluster;
  fs::permissions(home_, fs::perms::owner_all);
  EXPECT_THAT(answer({}, on(cluster, "bob")), HasSubstr("which this node lacks"));
}

TEST(InternalError, IsLoggedAndEndsTheSearchWithAnError) {
  if (is_sanitized) GTEST_SKIP() << "It replaces operator new.";
  for (const char* thread : {"tuned-head", "tuned-node", "tuned-trials", "tuned-storage"}) {
    const TemporaryFolder folder;
    const Finished program = run({PROGRAMS "worker_starved", thread}, {.cwd = folder.path()});
    EXPECT_EQ(program.status, 0) << thread << ": " << program.err;
    EXPECT_THAT(program.out, HasSubstr("error: ")) << thread;
    EXPECT_THAT(program.out + program.err, HasSubstr("bad_alloc")) << thread;
  }
}

}  // namespace
}  // namespace tuned::testing
