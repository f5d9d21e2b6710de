// A part stands still for a while: a whole machine, storage, or a process that its child stops.
#include <csignal>
#include <sstream>
#include <thread>
#include <tuned/tune.hpp>

#include "tests/system/faults/faults_test.hpp"

namespace tuned::testing {
namespace {

std::multimap<pid_t, pid_t> children_by_parent() {
  std::multimap<pid_t, pid_t> children;
  for (const fs::path& process : fs::directory_iterator("/proc")) {
    std::string status;
    std::getline(std::ifstream(process / "stat"), status);
    pid_t pid = 0;
    pid_t parent = 0;
    char state = 0;
    if (std::istringstream(process.filename()) >> pid &&
        std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent) {
      children.emplace(parent, pid);
    }
  }
  return children;
}

class Suspended : public FaultTest {
 protected:
  /// These processes and their descendants.
  static void suspend(std::vector<pid_t> stopped, std::chrono::seconds length) {
    const std::multimap<pid_t, pid_t> children = children_by_parent();
    for (std::size_t i = 0; i < stopped.size(); ++i) {
      ::kill(stopped[i], SIGSTOP);
      const auto [first, end] = children.equal_range(stopped[i]);
      for (auto child = first; child != end; ++child) stopped.push_back(child->second);
    }
    std::this_thread::sleep_for(length);
    for (const pid_t pid : stopped) ::kill(pid, SIGCONT);
  }
};

TEST_F(Suspended, TheTimeCountsNeitherForATrialsTimeoutNorForANodesLife) {
  daemons.emplace(std::vector<TestNode>{{.name = "a", .flags = {"--tcp-only"}}},
                  std::vector<std::string>{"--node-timeout", "5"});
  write_search("[ $1 != 1 ] || hold 1; echo loss=$1", "trial_timeout: 8s\n");
  start();
  ASSERT_TRUE(reaches("1"));
  // Longer than the timeout, and the grace that a command has after it.
  suspend({program->pid(), daemons->daemon("a").pid(), daemons->daemon("head").pid()},
          std::chrono::seconds(20));
  release("1");
  EXPECT_THAT(each(expect_right_answers(), "/attempts"), Each(1));
}

using StorageAway = FaultTest;

TEST_F(StorageAway, ForAMomentFailsNoTrialAndLosesNoFile) {
  daemons.emplace(std::vector<TestNode>{{.name = "a", .flags = {"--tcp-only"}}});
  write_search("[ $1 != 1 ] || hold 1; echo $1 > model; echo loss=$1");
  start();
  ASSERT_TRUE(reaches("1"));
  ASSERT_TRUE(eventually([&] { return fs::exists(storage / "a/trials/000001"); }));
  fs::rename(storage, folder / "away");
  release("1");
  std::this_thread::sleep_for(std::chrono::milliseconds(1500));
  fs::rename(folder / "away", storage);
  EXPECT_EQ(text_of(home_of(expect_right_answers().at(1)) / "model"), "1\n");
}

using StoppedParent = FaultTest;

TEST_F(StoppedParent, DoesNotLetACommandOutlastItsRunTimeout) {
  write_search("[ $1 != 1 ] || { kill -STOP $PPID; sleep 999; }; echo loss=$1",
               "run_timeout: 3s\n");
  start();
  const Json all = trials();
  EXPECT_THAT(each(all, "/state"), ElementsAre("completed", "failed", "completed", "completed"));
  EXPECT_THAT(all.at(1).at("error").get<std::string>(), HasSubstr("run_timeout"));
}

TEST_F(StoppedParent, AgainAndAgainFailsOnlyThatTrial) {
  write_search("while [ $1 = 1 ]; do kill -STOP $PPID; done; echo loss=$1");
  start();
  const Json all = trials();
  EXPECT_THAT(each(all, "/state"), ElementsAre("completed", "failed", "completed", "completed"));
  EXPECT_THAT(all.at(1).at("error").get<std::string>(), HasSubstr("SIGSTOP"));
}

TEST_F(StoppedParent, OfAWorkerDoesNotHangTheSearch) {
  const auto train = [](tune::Trial& trial) {
    if (trial.id() == 0) ::kill(::getppid(), SIGSTOP);
    return trial.param<double>("x");
  };
  const tune::Results results =
      tune::run(connect(), tune::trainable(train), {{"x", tune::grid({3, 2, 1})}},
                {.storage = storage, .max_concurrent_trials = 1, .quiet = true});
  EXPECT_EQ(results.best().id, 2);
}

}  // namespace
}  // namespace tuned::testing
