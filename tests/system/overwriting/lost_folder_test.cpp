// An experiment's folder is removed, renamed or replaced while it runs, or is away for a moment.
#include "tests/system/overwriting/overwriting_test.hpp"
#include "tune/storage/files/experiment_lock.hpp"

namespace tuned::testing {
namespace {

class LostFolder : public OverwritingTest {
 protected:
  void remove_folder() const {
    ASSERT_TRUE(eventually([&] {
      std::error_code raced;
      fs::remove_all(storage / "a", raced);
      return !raced;
    }));
  }

  void expect_stop() {
    EXPECT_EQ(program->wait(), 1);
    EXPECT_THAT(program->err(), AllOf(HasSubstr("the folder " + (storage / "a").native()),
                                      HasSubstr("writes nothing more there")));
  }
};

TEST_F(LostFolder, ThatIsRemovedStopsTheRunAndIsNotMadeAgain) {
  start_until("1.2");
  remove_folder();
  release("1.2");
  expect_stop();
  EXPECT_FALSE(fs::exists(storage / "a"));
}

TEST_F(LostFolder, ThatAnotherRunHasMadeAnewGetsNothingFromTheOldRunOrItsUpload) {
  std::ofstream(dir / "search.yaml", std::ios::app) << "upload: " << (folder / "mirror").native();
  start_until("0.3");
  program->signal(SIGSTOP);  // So that it first looks when the new run has ended.
  remove_folder();
  ASSERT_EQ(run_another().status, 0);
  const Contents before = contents_of(storage);
  release("0.3");
  program->signal(SIGCONT);
  expect_stop();
  EXPECT_EQ(contents_of(storage), before);
}

TEST_F(LostFolder, ThatIsRenamedStopsTheRunAndGoesOnUnderItsNewName) {
  start_until("1.2");
  fs::create_directory(folder / "moved");
  fs::rename(storage / "a", folder / "moved/a");
  release("1.2");
  expect_stop();
  EXPECT_FALSE(fs::exists(storage / "a"));
  storage = folder / "moved";
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 2, 1, 1));
}

TEST_F(LostFolder, ThatIsReplacedByItsOwnCopyStopsTheRunAndLeavesTheCopyAlone) {
  start_until("1.2");
  program->signal(SIGSTOP);
  fs::rename(storage, folder / "original");
  fs::copy(folder / "original", storage, fs::copy_options::recursive);
  const Contents before = contents_of(storage);
  release("1.2");
  program->signal(SIGCONT);
  expect_stop();
  EXPECT_EQ(contents_of(storage), before);
}

TEST_F(LostFolder, ThatComesBackIsWaitedFor) {
  start_until("1.2");
  fs::rename(storage, folder / "away");
  release("1.2");
  EXPECT_FALSE(eventually([&] { return fs::exists(storage) || !program->running(); },
                          std::chrono::milliseconds(1500)));
  fs::rename(folder / "away", storage);
  EXPECT_EQ(program->wait(), 0) << program->err();
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 1, 1));
}

TEST(PinnedFolder, NeverLeadsToAFolderThatHasTakenItsName) {
  const TemporaryFolder storage;
  tune::detail::ExperimentLock old(storage.path(), "a");
  fs::rename(storage / "a", storage / "b");
  const tune::detail::ExperimentLock young(storage.path(), "a");
  write_text(old.pinned_dir() / "trials/early", "");
  EXPECT_TRUE(fs::exists(storage / "b/trials/early"));

  refusal(ErrorCode::failed, [&] { old.verify(); });
  EXPECT_ANY_THROW(fs::create_directories(old.pinned_dir() / "trials/late"));
  old.discard();
  EXPECT_THAT(names_in(storage / "a"), ElementsAre("experiment.lock"));
}

TEST(PinnedFolder, HasItsRealNameInMessages) {
  const TemporaryFolder storage;
  const tune::detail::ExperimentLock lock(storage.path(), "a");
  const std::string pinned = lock.pinned_dir();
  EXPECT_EQ(lock.with_real_paths(pinned + "/x and " + pinned + "0"),
            (storage / "a/x").native() + " and " + pinned + "0");
}

}  // namespace
}  // namespace tuned::testing
