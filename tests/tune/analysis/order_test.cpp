// Trials that ran to their end, and trials that did not.
#include <tuned/tune/ask_tell.hpp>

#include "runtime/base/database.hpp"
#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

/// The losses in `$curve`, one for each iteration.
const std::string print_curve = "\nfor loss in $curve; do echo loss=$loss; read -r _ <&3; done";

using Ranking = RankingTest;

TEST_F(Ranking, ATrialThatWasCutShortDoesNotWinByItsLastValue) {
  const Json trials = search("curve=\"$1 1$1\"" + print_curve, "scheduler: asha");
  EXPECT_THAT(each(trials, "/cut_short"), ElementsAre(false, true, true));
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(11, 2, 3));
  expect_best(0);
  EXPECT_THAT(text_of(home() / "report.html"), HasSubstr("[2],true]")) << "marked as partial";
}

TEST_F(Ranking, ButItDoesByItsBestValue) {
  const Json trials =
      search("[ $1 = 1 ] && curve='5 4 4' || curve=\"$1 9 9\"" + print_curve,
             "score: best\nscheduler: {asha: {min_iterations: 2}}\nmax_iterations: 3");
  EXPECT_THAT(each(trials, "/cut_short"), ElementsAre(false, true, true));
  expect_best(1);
}

TEST_F(Ranking, ATargetIsAnEnd) {
  const Json trials =
      search("[ $1 = 1 ] && curve='9 8' || curve='7 1 0'" + print_curve, "stop: {target: 1}");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "stopped"));
  EXPECT_THAT(each(trials, "/cut_short"), Each(false));
  expect_best(1);
}

TEST_F(Ranking, APlateauIsAnEnd) {
  const Json trials = search("[ $1 = 2 ] && curve='3 3 3 3' || curve='9 8'" + print_curve,
                             "stop: {plateau_iterations: 2}");
  EXPECT_EQ(trials[1]["state"], "stopped");
  expect_best(1);
}

TEST_F(Ranking, ANoteSaysThatNoSettingMadeADifference) {
  search("echo loss=0.5");
  expect_best(0);
  EXPECT_THAT(last.err, HasSubstr("no setting made a difference: all 3 gave loss 0.5"));
  EXPECT_THAT(results().err, HasSubstr("no setting made a difference"));
  fs::remove_all(home());
  search("echo loss=$(($1 / 3))");
  EXPECT_THAT(last.err, Not(HasSubstr("no setting")));
}

TEST_F(Ranking, OfFormatOneASchedulersStopIsCutShortAndATargetIsAnEnd) {
  fs::copy(FIXTURES "record-1-stopped", dir, fs::copy_options::recursive);
  const std::string before = text_of(home() / "experiment.db");
  const Json shown = Json::parse(results().out);
  EXPECT_THAT(each(shown["trials"], "/state"), ElementsAre("completed", "stopped", "stopped"));
  EXPECT_THAT(each(shown["trials"], "/cut_short"), ElementsAre(false, true, false));
  EXPECT_EQ(shown["best"]["id"], 2);
  EXPECT_TRUE(text_of(home() / "experiment.db") == before);

  last = run({tuned_binary(), "run", dir / "search.yaml", "--json"});
  // Format 1 did not store the command, so only a run can tell it.
  EXPECT_TRUE(shown["command"].is_null());
  Json continued = shown;
  continued["command"] = {"sh", "run.sh", "3"};
  EXPECT_EQ(Json::parse(last.out), continued) << last.err;
  EXPECT_THAT(last.err, Not(HasSubstr("change")));
  runtime::Database record(home() / "experiment.db", runtime::ReadOnly());
  auto format = record.query("PRAGMA user_version");
  EXPECT_TRUE(format.next() && format.count(0) == 2);
}

TEST_F(Ranking, ARecordOfFormatTwoOpensWhole) {
  fs::copy(FIXTURES "record-2", dir, fs::copy_options::recursive);
  const Json shown = Json::parse(results().out);
  EXPECT_THAT(each(shown["trials"], "/cut_short"), ElementsAre(false, true, false, false));
  EXPECT_THAT(each(shown["trials"], "/ranked"), ElementsAre(false, false, true, true));
  EXPECT_THAT(each(shown["trials"], "/rerun_of"), ElementsAre(Json(), Json(), 0, 0));
  EXPECT_EQ(shown["best"]["metrics"]["loss"], 111);
  last = run({tuned_binary(), "run", dir / "search.yaml", "--json", "--accept-earlier"});
  EXPECT_EQ(Json::parse(last.out)["best"]["metrics"]["loss"], 11) << last.err;
}

TEST(AskTellRanking, AForbiddenPointThatIsAddedCannotWin) {
  tune::AskTell search(tune::Space{{"x", tune::uniform_int(1, 9)}}.forbid("x > 4"));
  search.tell(search.add({{"x", 6}}), 0.0);
  search.tell(search.add({{"x", 2}}), 1.0);
  EXPECT_EQ(search.best().id, 1);
}

TEST(AskTellRanking, AModeThatContradictsTheObjectivesIsRefused) {
  const tune::Space space{{"x", tune::uniform_int(1, 9)}};
  EXPECT_THROW(tune::AskTell(
                   space, {.mode = tune::Mode::max, .objectives = {{"accuracy", tune::Mode::min}}}),
               Error);
}

TEST(AskTellRanking, AStoppedTrialIsBestOnlyWhileNoneHasCompleted) {
  tune::AskTell search({{"x", tune::uniform(0, 1)}});
  const int stopped = search.ask().value().trial_id;
  search.report(stopped, 1);
  search.stop(stopped);
  EXPECT_EQ(search.best().id, stopped);
  const int completed = search.ask().value().trial_id;
  search.tell(completed, 5);
  EXPECT_EQ(search.best().id, completed);
}

}  // namespace
}  // namespace tuned::testing
