#include "tune/storage/database/record.hpp"

#include <cmath>
#include <thread>
#include <tuple>

#include "runtime/base/files/files.hpp"
#include "runtime/base/table.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/tune/checks.hpp"
#include "tune/proto/words.hpp"
#include "tune/storage/database/json.hpp"
#include "tune/storage/files/experiment_lock.hpp"
#include "tune/storage/tables/stored_trial.hpp"
#include "tune/trainable/shipped_copies.hpp"

namespace tuned::tune::detail {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::refusal;
using testing::text_of;

class RecordTest : public ::testing::Test {
 protected:
  static proto::Iteration row(int trial_id, int number, const Metrics& metrics) {
    proto::Iteration made;
    made.set_trial(trial_id);
    made.set_number(number);
    *made.mutable_metrics() = to_proto(metrics);
    return made;
  }

  testing::TemporaryFolder folder;
  std::filesystem::path file = folder / "experiment.db";
};

TEST_F(RecordTest, ValuesComeBackExactly) {
  const Params params{{"bytes", std::string("a\xff\0b", 4)},
                      {"flag", true},
                      {"inf", -INFINITY},
                      {"integer", std::numeric_limits<std::int64_t>::min()},
                      {"text", "1"},
                      {"tiny", 5e-324},
                      {"whole", 3.0}};
  {
    Record record(folder.path());
    record.add_trial(to_proto(TrialResult{.params = params}));
    record.add_iteration(row(0, 1, {{"a", NAN}, {"b", INFINITY}, {"c", 0.1 + 0.2}}));
    record.commit();
  }
  const proto::History history = Record(folder.path()).read_history(1000);
  EXPECT_EQ(from_proto(history.events(0).trial().params()), params);
  const Metrics metrics = from_proto(history.events(1).iteration().metrics());
  EXPECT_TRUE(std::isnan(metrics.at("a")));
  EXPECT_EQ(metrics.at("b"), INFINITY);
  EXPECT_EQ(metrics.at("c"), 0.1 + 0.2);
}

TEST(RecordJson, MeansTheSameWithAndWithoutSpaces) {
  for (const std::string json :
       {R"({"a":0.5,"b":-1e-05,"c":1e+300})", R"({"a":5e-324})", R"({"a":0.5,"b":2})", "{}",
        R"({"b":0.5,"a":1.5})", R"({"a":0.5,"a":1.5})", R"({"a\"":0.5,"b\n":1.5})",
        R"({"":0.5})"}) {
    SCOPED_TRACE(json);
    EXPECT_EQ(from_proto(parse_params(json)), from_proto(parse_params(" " + json)));
    EXPECT_EQ(exact_json(parse_metrics(json)), exact_json(parse_metrics(" " + json)));
  }
  EXPECT_ANY_THROW(std::ignore = parse_metrics(R"({"a":0.5)"));
}

TEST_F(RecordTest, HistoryKeepsItsOrderHoweverItIsCut) {
  Record record(folder.path());
  for (const int id : {0, 1}) record.add_trial(to_proto(TrialResult{.id = id}));
  record.add_iteration(row(1, 1, {}));
  record.add_iteration(row(0, 1, {}));
  record.conclude(to_proto(TrialResult{.id = 1, .state = TrialState::stopped}));
  record.add_trial(to_proto(TrialResult{.id = 2}));
  record.add_iteration(row(0, 2, {}));
  std::string order;
  for (bool more = true; more;) {
    const proto::History part = record.read_history(1);
    for (const proto::History::Event& event : part.events()) {
      if (event.has_trial()) order += "t" + std::to_string(event.trial().id());
      if (event.has_iteration()) order += "r" + std::to_string(event.iteration().trial());
      if (event.has_ended()) order += "e" + std::to_string(event.ended());
    }
    more = part.has_more();
  }
  EXPECT_EQ(order, "t0t1r1r0e1t2r0");
}

TEST_F(RecordTest, HistoryKeepsEachIterationsFirstReportWhereRestartsHaveDroppedIt) {
  Record record(folder.path());
  record.add_trial({});
  proto::Start start;
  for (int attempt = 0; attempt < 3; ++attempt) {
    start.set_attempt(attempt);
    record.start_attempt(start);
    record.add_iteration(row(0, 1, {{"loss", attempt}}));
  }
  const proto::History history = record.read_history(1000);
  ASSERT_EQ(history.events_size(), 3);
  EXPECT_EQ(from_proto(history.events(1).dropped().metrics()), (Metrics{{"loss", 0}}));
  EXPECT_EQ(from_proto(history.events(2).iteration().metrics()), (Metrics{{"loss", 2}}));
}

TEST_F(RecordTest, ANewerFormatIsRefusedByNameAndLeftUntouched) {
  Record(folder.path()).commit();
  Database(file).run_script("PRAGMA user_version = 3");
  const std::string before = text_of(file);
  EXPECT_THAT(refusal(ErrorCode::invalid_argument, [&] { return Record(folder.path()); }),
              HasSubstr("has format 3, but this release of tuned reads up to format 2"));
  EXPECT_EQ(text_of(file), before);
  EXPECT_THAT(testing::names_in(folder.path()), ElementsAre("experiment.db"));
}

TEST_F(RecordTest, ANewerFormatThatACrashHasLeftInTheWriteAheadLogIsLeftUntouchedToo) {
  Record(folder.path()).commit();
  {
    Database newer(file);
    newer.run_script("PRAGMA user_version = 3");
    newer.leave_untouched();
  }
  const auto bytes = [this] { return text_of(file) + text_of(folder / "experiment.db-wal"); };
  const std::string before = bytes();
  ASSERT_GT(before.size(), text_of(file).size());
  EXPECT_THAT(refusal(ErrorCode::invalid_argument, [&] { return Record(folder.path()); }),
              HasSubstr("has format 3"));
  refusal(ErrorCode::invalid_argument, [&] { return Record(folder.path(), ReadOnly()); });
  EXPECT_TRUE(bytes() == before);
}

TEST_F(RecordTest, OneThatAPowerCutHasLeftEmptyOpensAsNew) {
  testing::write_text(file, "");
  EXPECT_FALSE(Record(folder.path(), ReadOnly()).description());
  EXPECT_FALSE(Record(folder.path()).description());
}

TEST_F(RecordTest, ATableHasNoRowThatIsNotCommitted) {
  Record record(folder.path());
  record.add_trial({});
  StoredTrial trial(record, folder.path(), 0);
  for (int number = 1; !std::filesystem::exists(trial.dir() / "result.json"); ++number) {
    record.add_iteration(row(0, number, {{"loss", 1}}));
    trial.add(row(0, number, {{"loss", 1}}));
  }
  std::size_t committed = 0;
  Record(folder.path(), ReadOnly()).for_each_iteration(0, [&](const auto&) { ++committed; });
  EXPECT_EQ(testing::lines_of(trial.dir() / "result.json").size(), committed);
}

TEST_F(RecordTest, AnotherProgramsFileIsLeftUntouched) {
  Database(file).run_script("CREATE TABLE mine (x)");
  for (const std::string& contents : {text_of(file), std::string("notes")}) {
    testing::write_text(file, contents);
    refusal(ErrorCode::already_exists, [&] { return Record(folder.path()); });
    EXPECT_EQ(text_of(file), contents);
  }
}

TEST_F(RecordTest, DomainsAreSpelledAsFormatOneHasThem) {
  EXPECT_EQ(exact_json(loguniform(1e-5, 1)), R"({"loguniform":[1e-05,1.0]})");
  EXPECT_EQ(exact_json(uniform_int(2, 5)), R"({"uniform_int":[2,5]})");
  EXPECT_EQ(exact_json(grid({"a", 1, 1.0, false})), R"({"grid":["a",1,1.0,false]})");
}

TEST_F(RecordTest, AMetricThatAppearsLateGetsAColumn) {
  Record record(folder.path());
  record.add_trial({});
  StoredTrial trial(record, folder.path(), 0);
  for (const auto& each : {row(0, 1, {{"loss", 1}}), row(0, 2, {{"auc", NAN}, {"trial_id", 9}}),
                           row(0, 3, {{"loss", 3}})}) {
    record.add_iteration(each);
    trial.add(each);
    trial.write_tables();
  }
  EXPECT_THAT(testing::lines_of(trial.dir() / "progress.csv"),
              ElementsAre("auc,loss,reported/trial_id,training_iteration,time_total_s,timestamp,"
                          "trial_id",
                          ",1,,1,0,0,0", "nan,,9,2,0,0,0", ",3,,3,0,0,0"));
  EXPECT_EQ(testing::lines_of(trial.dir() / "result.json").at(1),
            R"({"auc":null,"reported/trial_id":9.0,"training_iteration":2,"time_total_s":0,)"
            R"("timestamp":0,"trial_id":0,"config":{}})");
}

TEST(Csv, TextStaysTextInASpreadsheet) {
  EXPECT_EQ(csv_text("relu"), "relu");
  EXPECT_EQ(csv_text("=1+1"), "'=1+1");
  EXPECT_EQ(csv_text("-O2"), "'-O2");
  EXPECT_EQ(csv_text("007"), "\"007\"");
  EXPECT_EQ(csv_text("a,\"b\"\n\xff"), "\"a,\"\"b\"\"\n\uFFFD\"");
}

TEST(ExperimentLock, ANameInUseIsRefusedUntilItsRunHasEnded) {
  const testing::TemporaryFolder storage;
  std::optional<ExperimentLock> first(std::in_place, storage.path(), "a");
  EXPECT_THAT(
      refusal(ErrorCode::already_exists, [&] { return ExperimentLock(storage.path(), "a"); }),
      HasSubstr("is running"));
  first.reset();
  EXPECT_EQ(ExperimentLock(storage.path(), "a").dir(), storage / "a");
}

TEST(ExperimentLock, ARefusedRunLeavesAnEmptyFolderEmptyAndAnExperimentWhole) {
  const testing::TemporaryFolder storage;
  std::filesystem::create_directory(storage / "a");
  const auto run = [&](bool is_refused) {
    ExperimentLock lock(storage.path(), "a");
    for (const char* name : {"experiment.db", "experiment.db-wal", "trials.csv", "best.json"}) {
      testing::write_text(lock.dir() / name, "");
    }
    if (is_refused) lock.discard();
    return testing::names_in(storage / "a").size();
  };
  EXPECT_EQ(run(true), 0U);
  EXPECT_EQ(run(false), 5U) << "with the lock file";
  EXPECT_EQ(run(true), 4U);
}

TEST(Outputs, OneThatAnotherUserKeepsUnreadableIsFound) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can be two users";
  namespace fs = std::filesystem;
  const testing::TemporaryFolder folder;
  testing::write_text(folder / "open/file", "");
  testing::write_text(folder / "out/model", "");
  fs::permissions(folder.path(), fs::perms::all);
  fs::permissions(folder / "out/model", fs::perms::owner_read);
  ASSERT_EQ(::seteuid(65534), 0);
  EXPECT_EQ(unreadable_in(folder / "open"), "");
  EXPECT_EQ(unreadable_in(folder.path()), folder / "out/model");
  ASSERT_EQ(::seteuid(0), 0);
}

TEST(RemoveTree, ClosedFoldersGoAndWhatALinkNamesStays) {
  namespace fs = std::filesystem;
  const testing::TemporaryFolder folder;
  testing::write_text(folder / "tree/read-only/closed/file", "");
  testing::write_text(folder / "kept/file", "kept");
  fs::create_directory_symlink(folder / "kept", folder / "tree/read-only/link");
  fs::permissions(folder / "tree/read-only/closed", fs::perms::none);
  fs::permissions(folder / "tree/read-only", fs::perms::owner_read | fs::perms::owner_exec);
  remove_tree(folder / "tree");
  EXPECT_THAT(testing::names_in(folder.path()), ElementsAre("kept"));
  EXPECT_EQ(text_of(folder / "kept/file"), "kept");
}

TEST(ExperimentLock, UnnamedRunsThatStartTogetherGetFoldersOfTheirOwn) {
  const testing::TemporaryFolder storage;
  {
    std::vector<std::jthread> runs(20);
    for (std::jthread& run : runs)
      run = std::jthread([&] { ExperimentLock(storage / "new/deep", {}); });
  }
  EXPECT_EQ(testing::names_in(storage / "new/deep").size(), 20U);
}

}  // namespace
}  // namespace tuned::tune::detail
