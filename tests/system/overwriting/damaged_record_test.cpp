// A record is damaged between two runs.
#include "tests/system/overwriting/overwriting_test.hpp"

namespace tuned::testing {
namespace {

class DamagedRecord : public OverwritingTest {
 protected:
  void expect_refusal(const std::string& damage) {
    const Contents before = contents_of(storage);
    for (const Finished& refused :
         {run(command(), surroundings), run({tuned_binary(), "results", storage / "a"})}) {
      EXPECT_EQ(refused.status, 1);
      EXPECT_THAT(refused.err,
                  AllOf(HasSubstr(record.native() + " is damaged"), HasSubstr(damage)));
    }
    EXPECT_EQ(contents_of(storage), before);
  }

  void overwrite(std::streamoff offset, std::size_t bytes) const {
    std::fstream(record).seekp(offset) << std::string(bytes, 'x');
  }

  static constexpr int page_bytes = 4096;
  fs::path record = storage / "a/experiment.db";
  fs::path log = storage / "a/experiment.db-wal";
};

TEST_F(DamagedRecord, ThatIsCutShortAnywhereIsRefused) {
  finish();
  const std::uintmax_t size = fs::file_size(record);
  for (const auto& [bytes, damage] : {std::pair<std::uintmax_t, const char*>(size - 1000, "1000"),
                                      {size - page_bytes, "cut off"},
                                      {page_bytes, "cut off"},
                                      {50, "truncated"},
                                      {5, "header"},
                                      {0, "it is empty"}}) {
    SCOPED_TRACE(bytes);
    fs::resize_file(record, bytes);
    expect_refusal(damage);
  }
}

TEST_F(DamagedRecord, WithAnyCorruptPageIsRefused) {
  finish();
  const std::string whole = text_of(record);
  for (std::streamoff offset = 0; offset < std::ssize(whole); offset += page_bytes) {
    SCOPED_TRACE(offset);
    write_text(record, whole);
    overwrite(offset, page_bytes);
    expect_refusal(offset == 0 ? "header" : "corrupt");
  }
}

TEST_F(DamagedRecord, WithGarbledValuesInSoundPagesIsRefused) {
  finish();
  overwrite(static_cast<std::streamoff>(text_of(record).find(R"({"x":2})")), 3);
  expect_refusal("the values of trial 2");
}

TEST_F(DamagedRecord, ThatIsEmptiedAfterAKillKeepsItsLog) {
  kill_at("1.2");
  fs::resize_file(record, 0);
  expect_refusal("it is empty");
}

TEST_F(DamagedRecord, ThatIsMissingIsNamed) {
  finish();
  fs::remove(record);
  const Contents before = contents_of(storage);
  EXPECT_THAT(run(command()).err, HasSubstr("the record is missing"));
  EXPECT_EQ(contents_of(storage), before);
}

TEST_F(DamagedRecord, WithoutTheLogOfAKilledFirstRunIsRefusedUntilThatIsBack) {
  kill_at("2.3");
  fs::rename(log, folder / "log");
  expect_refusal("experiment.db-wal");
  fs::rename(folder / "log", log);
  EXPECT_THAT(each(finish(), "/attempts"), ElementsAre(1, 1, 2, 1));
}

TEST_F(DamagedRecord, WithoutTheLogOfALaterRunThatAddedNoTrialIsRefusedOrSetsItsWorkAside) {
  kill_at("3.2");
  ASSERT_EQ(number_of("SELECT count(*) FROM trials"), 4);
  ASSERT_FALSE(fs::exists(log)) << "SQLite's own readers move it into the record";
  kill_at("3.4");
  fs::remove(log);
  expect_refusal("trials/000003/");

  write_text(log, "");
  finish();
  EXPECT_EQ(text_of(storage / "a/unrecorded/000003/checkpoint_000003/state"), numbers_from(3));
  EXPECT_FALSE(fs::exists(log));
}

TEST_F(DamagedRecord, ThatIsAnOlderWholeCopyIsRefused) {
  start_until("1.1");
  program->signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return program->err().find("stopping") != std::string::npos; }));
  release("1.1");
  program->wait();
  const std::string older = text_of(record);
  finish();
  write_text(record, older);
  expect_refusal("knows nothing of trials/");
}

TEST_F(DamagedRecord, IsNotWhatAPowerCutLeavesEvenAfterReadersAndRefusedRuns) {
  kill_at("2.3");
  fs::resize_file(log, fs::file_size(log) / 2);
  const Contents before = contents_of(storage);
  EXPECT_LE(recorded().size(), 3U);
  EXPECT_EQ(contents_of(storage), before) << "a reader changes nothing";
  EXPECT_THAT(run_another().err, HasSubstr("cannot be continued"));
  finish();
  EXPECT_TRUE(fs::exists(storage / "a/unrecorded/000002"));
}

}  // namespace
}  // namespace tuned::testing
