// A node's disk fills up, refuses programs, or loses what it held.
#include <sched.h>
#include <sys/mount.h>

#include <tuned/tune.hpp>

#include "runtime/node/node_health.hpp"
#include "tests/system/faults/faults_test.hpp"

namespace tuned::testing {
namespace {

void fill(const fs::path& file) {
  const std::string block(1U << 20U, 'x');
  for (std::ofstream stream(file); stream;) stream << block << std::flush;
}

/// Has a small file system of the test's own, which no other process sees.
class NodeDisk : public FaultTest {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
      GTEST_SKIP() << "this user may not mount";
    }
  }
  void TearDown() override {
    program.reset();
    ::umount2(disk.c_str(), MNT_DETACH);
  }

  void mount_at(const fs::path& path, unsigned long flags = 0) {
    fs::create_directories(disk = path);
    ASSERT_EQ(::mount("tmpfs", disk.c_str(), "tmpfs", flags, "size=1g,mode=755"), 0);
  }

  /// So that filling it takes little, however large this build's programs are.
  void leave_little_room() const {
    const fs::space_info space = fs::space(disk);
    const std::string size = "size=" + std::to_string(space.capacity - space.free + (8U << 20U));
    ASSERT_EQ(::mount("", disk.c_str(), "", MS_REMOUNT, size.c_str()), 0);
  }
  void make_room() const { ASSERT_EQ(::mount("", disk.c_str(), "", MS_REMOUNT, "size=1g"), 0); }

  /// The node `small` is on that file system.
  void start_daemons(const std::vector<TestNode>& others = {}) {
    daemons.emplace(others);
    mount_at(daemons->state("small"));
    daemons->add_node({.name = "small"});
  }

  [[nodiscard]] bool listing_has(const std::string& words) const {
    return daemons->command({"nodes"}).out.find(words) != std::string::npos;
  }

  /// The first attempt of `train` holds, and then finds little room.
  tune::TrialResult run_with_little_room(void (*train)(tune::Trial&)) {
    start_daemons();
    const std::jthread squeeze([this] {
      if (reaches("first")) leave_little_room();
      release("first");
    });
    return tune::run(connect(daemons->ticket()), tune::trainable(train),
                     {{"marks", tune::fixed(folder.path().string())}},
                     {.storage = storage, .quiet = true})
        .trials()
        .at(0);
  }

  fs::path disk;
};

void hold_first_attempt(tune::Trial& trial) {
  const fs::path marks = trial.param<std::string>("marks");
  write_text(marks / "at-first", "");
  std::ignore = eventually([&] { return fs::exists(marks / "go-first"); });
}

TEST_F(NodeDisk, AFullOneGetsNoWorkUntilItHasRoomAndTheListingSaysWhy) {
  start_daemons({{.name = "good"}});
  leave_little_room();
  fill(disk / "filler");
  write_search("echo loss=$1");
  start();
  EXPECT_THAT(each(expect_right_answers(), "/node"), Each("good"));
  EXPECT_TRUE(eventually([&] { return listing_has("small gets no work: the disk of"); }));
  EXPECT_TRUE(listing_has("unhealthy"));

  daemons->kill("good");
  storage = folder / "again";
  start();
  EXPECT_TRUE(eventually([&] { return program->err().find("is full") != std::string::npos; }));
  make_room();
  EXPECT_THAT(each(expect_right_answers(), "/node"), Each("small"));
  EXPECT_FALSE(listing_has("small gets no work"));
}

TEST_F(NodeDisk, OneThatKeepsFailingStartsGetsNoWorkAndTheTrialGoesElsewhere) {
  start_daemons();
  leave_little_room();
  write_text(dir / "data", std::string(9U << 20U, 'x'));
  write_search("echo loss=$1");
  start();
  EXPECT_TRUE(eventually([&] { return listing_has("its last workers could not start"); }));
  daemons->add_node({.name = "good"});
  EXPECT_THAT(each(expect_right_answers(), "/node"), Each("good"));
}

TEST_F(NodeDisk, ACommandThatFailsForItGetsNoFailureValue) {
  start_daemons();
  write_search(R"sh(
    if [ $1 = 1 ] && [ ! -e "$MARKS/at-1" ]; then
      hold 1; cat /dev/zero > model || { sleep 0.5; rm model; exit 1; }
    fi
    echo loss=$1)sh",
               "failure_value: 99\n");
  start();
  ASSERT_TRUE(reaches("1"));
  leave_little_room();
  release("1");
  EXPECT_THAT(each(expect_right_answers(), "/attempts"), ElementsAre(1, 2, 1, 1));
}

TEST_F(NodeDisk, ACommandThatOverlooksAFailedWriteRunsAgain) {
  start_daemons();
  write_search(R"sh(
    if [ $1 = 1 ] && [ ! -e "$MARKS/at-1" ]; then hold 1; cat /dev/zero > filler; fi
    echo weights > model; echo loss=$1)sh");
  start();
  ASSERT_TRUE(reaches("1"));
  leave_little_room();
  release("1");
  EXPECT_EQ(text_of(home_of(expect_right_answers().at(1)) / "model"), "weights\n");
}

TEST_F(NodeDisk, ACheckpointThatFillsItIsNeitherKeptNorAFailure) {
  const tune::TrialResult result = run_with_little_room([](tune::Trial& trial) {
    hold_first_attempt(trial);
    trial.report({{"loss", 1}}, [&](const fs::path& to) {
      if (trial.attempt() == 0) return fill(to / "state");
      write_text(to / "state", "whole");
    });
  });
  EXPECT_EQ(result.state, tune::TrialState::completed) << result.error;
  EXPECT_TRUE(text_of(result.checkpoint.value() / "state") == "whole");
}

TEST_F(NodeDisk, ACrashWhileItIsFullIsNoFailure) {
  const tune::TrialResult result = run_with_little_room([](tune::Trial& trial) {
    hold_first_attempt(trial);
    if (trial.attempt() == 0) {
      fill("model");
      std::abort();
    }
    trial.report({{"loss", 1}});
  });
  EXPECT_EQ(result.state, tune::TrialState::completed) << result.error;
}

TEST_F(NodeDisk, APrivateOneThatAllowsNoProgramEndsTheRunAndFailsNoTrial) {
  mount_at(temporary, MS_NOEXEC);
  write_search("echo loss=$1");
  EXPECT_EQ(start().wait(), 1);
  EXPECT_THAT(program->err(), AllOf(HasSubstr("noexec"), HasSubstr("TMPDIR")));
  make_room();  // Which also lifts noexec.
  start();
  expect_right_answers();
}

TEST_F(NodeDisk, APrivateOneThatStaysFullEndsTheRunWithItsTrialsPending) {
  mount_at(temporary);
  write_search("[ $1 != 1 ] || hold 1; echo loss=$1", "failure_value: 99\n");
  start();
  ASSERT_TRUE(reaches("1"));
  leave_little_room();
  fill(disk / "filler");
  release("1");
  EXPECT_EQ(program->wait(), 1);
  EXPECT_THAT(program->err(), AllOf(HasSubstr("is full"), HasSubstr("TMPDIR")));
  const Json recorded = Json::parse(run({tuned_binary(), "results", storage / "a", "--json"}).out);
  EXPECT_EQ(recorded.at("trials").at(1).at("state"), "pending");
  make_room();
  start();
  expect_right_answers();
}

using LostCache = FaultTest;

constexpr const char* needs_its_file = R"sh(
  [ $1 != 1 ] || hold 1
  zero=$(cat zero) || exit 1
  echo loss=$(($1 + zero)))sh";

TEST_F(LostCache, ANodeFetchesItAgain) {
  daemons.emplace(std::vector<TestNode>{{.name = "a"}});
  write_text(dir / "zero", "0");
  write_search(needs_its_file, "failure_value: 99\n");
  start();
  ASSERT_TRUE(reaches("1"));
  for (const char* name : {"cache", "code", "scopes"}) fs::remove_all(daemons->state("a") / name);
  release("1");
  expect_right_answers();
}

TEST_F(LostCache, TheProgramOfAPrivateClusterSendsItAgain) {
  write_text(dir / "zero", "0");
  write_search(needs_its_file);
  start();
  ASSERT_TRUE(reaches("1"));
  for (const fs::path& state : fs::directory_iterator(temporary)) {
    for (const char* name : {"cache", "code", "pins", "scopes"}) fs::remove_all(state / name);
  }
  release("1");
  expect_right_answers();
}

TEST(NodeHealth, OnlyALastingFaultExcusesFailedStarts) {
  for (const int seconds : {1, 2}) {
    runtime::NodeHealth health;
    health.on_check("the disk is full");
    for (int second = 0; second < seconds; ++second) health.on_second();
    for (int starts = 0; starts < runtime::NodeHealth::max_failed_starts; ++starts) {
      health.on_failed_start("could not start.");
    }
    health.on_check({});
    EXPECT_EQ(health.fault(), seconds == 1 ? "its last workers could not start" : "");
  }
}

TEST(NodeHealth, ANodeThatKeepsFailingStartsRestsAndIsThenTriedOnce) {
  runtime::NodeHealth health;
  for (int starts = 0; starts < runtime::NodeHealth::max_failed_starts; ++starts) {
    EXPECT_EQ(health.fault(), "");
    health.on_failed_start("could not start: no process.");
  }
  for (int second = 0; second < runtime::NodeHealth::seconds_out_of_service; ++second) {
    EXPECT_EQ(health.fault(), "its last workers could not start: no process");
    health.on_second();
  }
  EXPECT_EQ(health.fault(), "");
  health.on_failed_start("could not start: still none.");
  EXPECT_THAT(health.fault(), HasSubstr("still none"));
  health.on_started();
  EXPECT_EQ(health.fault(), "");
}

}  // namespace
}  // namespace tuned::testing
