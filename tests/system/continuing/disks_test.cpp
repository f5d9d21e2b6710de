// Storage fills up, or loses its power.
#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>

#include "tests/system/continuing/continuing_test.hpp"

namespace tuned::testing {
namespace {

using TornFiles = LongSearch;

TEST_F(TornFiles, ThatWereNeverFlushedAreMadeAgainFromTheRecord) {
  hold("2.3");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("2.3"));
  kill(program);
  release("2.3");
  const fs::path trials = storage / "a/trials";
  fs::resize_file(trials / "000000/params.json", 0);
  fs::resize_file(trials / "000000/result.json", 50);
  fs::remove(trials / "000001/progress.csv");
  std::ofstream(trials / "000001/result.json", std::ios::app) << std::string(99, '\0');
  write_text(trials / "000001/.tuned-dropped/state", "1");
  write_text(trials / "000002/.tuned-checkpoint/state", "3");
  write_text(trials / "000003/notes", "of a trial that the record has lost");
  std::ofstream(storage / "a/experiment.db-wal", std::ios::app) << std::string(5000, 'x');
  write_text(storage / "a/experiment.db-shm", "");

  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 2, 1));
  EXPECT_FALSE(fs::exists(trials / "000003/notes"));
  EXPECT_TRUE(fs::exists(storage / "a/unrecorded/000003/notes"));
}

TEST_F(TornFiles, ARecordThatIsCutOffAnywhereOpensAndGoesOn) {
  hold("3.2");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("3.2"));
  kill(program);
  release("3.2");
  const fs::path whole = storage;
  for (const int percent : {0, 33, 61, 97}) {
    SCOPED_TRACE(percent);
    storage = folder / std::to_string(percent);
    fs::copy(whole, storage, fs::copy_options::recursive);
    const fs::path log = storage / "a/experiment.db-wal";
    fs::resize_file(log, fs::file_size(log) * percent / 100);
    EXPECT_LE(recorded().size(), 4U);
    finish();
  }
}

TEST_F(TornFiles, ACheckpointStandsInForTheDroppedOneThatTheRecordStillNames) {
  hold("0.4");
  Process program(command(), surroundings);
  ASSERT_TRUE(reaches("0.4"));
  kill(program);
  release("0.4");
  runtime::Database(storage / "a/experiment.db")
      .run_script("UPDATE trials SET newest_checkpoint = 2");
  finish();
  EXPECT_EQ(lines_of(folder / "work").size(), 17U);
}

/// Storage is a file system of the test's own, which no other process sees.
class OwnDisk : public LongSearch {
 protected:
  void SetUp() override {
    if (::unshare(CLONE_NEWNS) != 0 || ::mount("", "/", "", MS_REC | MS_PRIVATE, nullptr) != 0) {
      GTEST_SKIP() << "this user may not mount";
    }
    fs::create_directory(disk);
    storage = disk / "results";
  }
  void TearDown() override { ::umount2(disk.c_str(), MNT_DETACH); }

  fs::path disk = folder / "disk";
};

class FullStorage : public OwnDisk, public ::testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(Scratch, FullStorage, ::testing::Bool(),
                         [](const auto& each) { return each.param ? "shared" : "apart"; });

TEST_P(FullStorage, StopsTheRunWithAClearMessageAndWithSpaceFreedItGoesOnWhole) {
  ASSERT_EQ(::mount("tmpfs", disk.c_str(), "tmpfs", 0, "size=4m"), 0);
  if (GetParam()) {
    ASSERT_EQ(::mount("", disk.c_str(), "", MS_REMOUNT, "size=1g"), 0);  // For the program's copy.
    surroundings.env["TMPDIR"] = disk;
  }
  const auto leave_free = [this](std::uintmax_t bytes) {
    const fs::space_info space = fs::space(disk);
    const std::string size = std::to_string(space.capacity - space.free + bytes);
    return ::mount("", disk.c_str(), "", MS_REMOUNT, ("size=" + size).c_str()) == 0;
  };
  for (const char* step : {"1.3", "2.1"}) {
    SCOPED_TRACE(step);
    hold(step);
    Process program(command(), surroundings);
    ASSERT_TRUE(reaches(step)) << program.err();
    ASSERT_TRUE(eventually([&] { return leave_free(0); }));
    release(step);
    EXPECT_EQ(program.wait(), 1);
    EXPECT_THAT(program.err(), AllOf(HasSubstr("storage is full"),
                                     HasSubstr("With space freed, the same name continues")));
    ASSERT_TRUE(leave_free(1U << 30U));
  }
  finish();
}

using FullDisk = OwnDisk;

TEST_F(FullDisk, ThatACommandsOwnCheckpointHasFilledFailsNoTrial) {
  ASSERT_EQ(::mount("tmpfs", disk.c_str(), "tmpfs", 0, "size=1g"), 0);
  write_text(folder / "greedy/train.sh", R"sh(
    if [ -e "$1" ]; then cat /dev/zero > "$TUNED_CHECKPOINT_DIR/weights" || exit 1; fi
    echo loss=1
  )sh");
  write_text(folder / "greedy/search.yaml",
             "space: {x: {uniform: [0, 1]}}\ncommand: sh train.sh " + (folder / "large").string());
  const auto search = [this] {
    return run(
        {tuned_binary(), "run", folder / "greedy/search.yaml", "--name", "a", "--storage", storage},
        {.env = {{"TMPDIR", disk}}});
  };
  write_text(folder / "large", "");
  EXPECT_THAT(search().err, HasSubstr("storage is full"));
  fs::remove(folder / "large");
  EXPECT_EQ(search().status, 0);
}

/// A cut keeps what ext4 has sent to its device, which is a file, and loses what it has not.
class PowerCut : public OwnDisk {
 protected:
  void SetUp() override {
    OwnDisk::SetUp();
    if (IsSkipped()) return;
    write_text(image, "");
    fs::resize_file(image, 16U << 20U);
    if (run({"mkfs.ext4", "-q", "-b", "4096", "-E", "lazy_itable_init=0", image}).status != 0 ||
        !mount(image)) {
      GTEST_SKIP() << "this needs mkfs.ext4 and a loop device";
    }
  }

  /// The kernel's own writing is too slow to help a test along.
  [[nodiscard]] bool mount(const fs::path& file) const {
    return run({"mount", "-o", "loop,commit=600", file, disk}).status == 0;
  }

  /// Puts what the device holds now in the place of the disk.
  void cut() {
    std::string held = text_of(image);
    while (held != text_of(image)) held = text_of(image);
    ASSERT_EQ(::umount2(disk.c_str(), MNT_DETACH), 0);
    fs::remove(image);
    write_text(image, held);
    ASSERT_TRUE(mount(image));
  }

  fs::path image = folder / "image";
};

TEST_F(PowerCut, LeavesNoHalfCheckpointOrOutputEvenWhereTheRecordHasReachedTheDiskFirst) {
  bool record_is_first = false;
  for (const char* step : {"0.3", "1.1", "1.4", "2.2", "3.1", "3.3"}) {
    SCOPED_TRACE(step);
    Process program(command(), surroundings);
    ASSERT_TRUE(reaches(step)) << program.err();
    kill(program);
    record_is_first = !record_is_first;
    const net::Fd log(::open((storage / "a/experiment.db-wal").c_str(), O_RDONLY | O_CLOEXEC));
    if (record_is_first) ::fsync(log.get());
    cut();
    int checkpoints = 0;
    for (const Json& trial : recorded()) {
      const fs::path home = home_of(trial);
      EXPECT_TRUE(trial["state"] != "completed" || text_of(home / "model") == numbers_from(1));
      if (!fs::exists(home)) continue;
      for (const std::string& name : names_in(home, "checkpoint_")) {
        EXPECT_TRUE(text_of(home / name / "state") == numbers_from(std::stoi(name.substr(11))));
        ++checkpoints;
      }
    }
    EXPECT_GT(checkpoints, 0);
  }
  finish();
  EXPECT_LE(lines_of(folder / "work").size(), 16U + 6 * 2) << "a cut costs no earlier checkpoint";
}

TEST_F(PowerCut, LosesNoResultOrLogThatIsSomeSecondsOld) {
  write_text(dir / "run.sh", R"sh(
    echo "loss=$2 is the word"; [ "$2" != 3 ] || sleep 999)sh");
  Process program(command(), surroundings);
  const auto device_has = [this](const std::string& text) {
    return text_of(image).find(text) != std::string::npos;
  };
  // Well before the half minute after which the kernel would write them by itself.
  ASSERT_TRUE(
      eventually([&] { return device_has("loss=3 is the word"); }, std::chrono::seconds(20)));
  // Each round of flushes waits for the one before, and begins with the record.
  const fs::path log = storage / "a/trials/000003/stderr.log";
  std::ofstream(log, std::ios::app) << "a later round";
  ASSERT_TRUE(eventually([&] { return device_has("a later round"); }, std::chrono::seconds(20)));
  kill(program);
  cut();
  const Json trials = recorded();
  EXPECT_THAT(each(trials, "/state"),
              ElementsAre("completed", "completed", "completed", "pending"));
  for (const Json& trial : trials) {
    EXPECT_EQ(text_of(home_of(trial) / "stdout.log"),
              "loss=" + trial["id"].dump() + " is the word\n");
  }
}

}  // namespace
}  // namespace tuned::testing
