#include <csignal>

#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::SizeIs;

/// Trial x has the loss x, but x = 3 is lucky with the search's seed.
constexpr const char* lucky = "[ $1.$TUNED_SEED = 3.1 ] && echo loss=0 || echo loss=$1";

class Confirming : public RankingTest {
 protected:
  [[nodiscard]] Json confirmation() const { return Json::parse(last.out).at("confirmation"); }
};

TEST_F(Confirming, TheRacesWinnerIsBestEverywhereAndTheTrialsStayAsTheyWere) {
  const std::string keys = "baseline: {x: 2}\nupload: " + (folder / "mirror").native();
  const Json trials = search(lucky, keys);
  EXPECT_THAT(runs(), ElementsAre("2", "1", "3"));
  EXPECT_TRUE(confirmation().is_null());
  expect_best(2);

  EXPECT_EQ(search(lucky, keys + "\nconfirm: 2"), trials);
  EXPECT_THAT(runs(), ElementsAre("3", "1", "1", "3", "1", "2", "2", "1"));
  EXPECT_EQ(confirmation(), Json::parse(R"({"trial": 1, "baseline": 0, "runs": 2, "mean": 1,
      "low": 1, "high": 1, "gain": {"mean": 1, "low": 1, "high": 1}, "reuses_instances": false})"));
  expect_best(1);
  EXPECT_EQ(Json::parse(results().out)["confirmation"], confirmation());
  for (const std::string& text : {last.err, text_of(home() / "report.html")})
    EXPECT_THAT(text, HasSubstr("Its gain on the baseline, trial 0, is 1 (95% interval 1 to 1)."));
  EXPECT_EQ(Json::parse(text_of(folder / "mirror/a/best.json"))["id"], 1);
  EXPECT_THAT(names_in(folder / "mirror/a/confirmation"), SizeIs(1));
}

TEST_F(Confirming, ItGoesOnAfterASignalAndIsRepeatedOnlyForOtherFinalists) {
  domain = "{choice: [1, 2]}";
  const std::string keys = "confirm: 2\ntry_first: {x: 2}\n";
  write_text(dir / "run.sh", R"sh(echo "$1" >> "$MARKS/runs"
if [ $TUNED_SEED = 5 ] && mkdir "$MARKS/waits"; then sleep 99; fi; echo loss=$1)sh");
  const std::string file =
      "command: sh run.sh {x}\nname: a\nmax_concurrent_trials: 1\nspace: {x: " + domain + "}\n" +
      keys;
  write_text(dir / "search.yaml", file);
  Process first({tuned_binary(), "run", dir / "search.yaml"}, {.env = {{"MARKS", folder.path()}}});
  ASSERT_TRUE(eventually([&] { return exists(folder / "waits"); })) << first.err();
  first.signal(SIGINT);
  EXPECT_EQ(first.wait(), 128 + SIGINT);
  EXPECT_THAT(first.err(), HasSubstr("The name \"a\" continues"));
  EXPECT_TRUE(Json::parse(results().out)["confirmation"].is_null());

  const auto runs_of = [&](const char* samples) {
    fs::remove(folder / "runs");
    last = tuned_run(file, {"--json", "--num-samples", samples});
    EXPECT_EQ(confirmation()["runs"], 2) << last.err;
    return runs();
  };
  EXPECT_THAT(runs_of("1"), ElementsAre("2"));
  EXPECT_THAT(runs_of("1"), IsEmpty());
  EXPECT_THAT(runs_of("2"), SizeIs(1 + 2 * 2 + 2));
  EXPECT_EQ(confirmation()["mean"], 1);
}

TEST_F(Confirming, TheBaselineWinsWhereTheGainDoesNotHoldOnTheHoldout) {
  for (const char* name : {"a", "b", "t1", "t2", "t3", "t4", "t5", "t6"})
    write_text(dir / "in" / name, "");
  search(R"sh(echo $1 $TUNED_INSTANCE >> "$MARKS/instances"
case $TUNED_INSTANCE in in/t*) echo loss=$((10 - $1));; *) echo loss=$1;; esac)sh",
         "instances: in/*\nholdout: in/t*\nbaseline: {x: 3}\nconfirm: 2");
  expect_best(0);
  EXPECT_EQ(confirmation()["mean"], 7);
  EXPECT_EQ(confirmation()["gain"], (Json{{"mean", 0}, {"low", 0}, {"high", 0}}));
  EXPECT_THAT(last.err, HasSubstr("No gain was shown"));
  // Two instances for the search, two for the race, and the other four for the final.
  const std::vector<std::string> all = lines_of(folder / "instances");
  EXPECT_THAT(all, SizeIs(3 * 2 + 2 * 2 + 2 * 4));
  EXPECT_THAT(std::set(all.begin(), all.end()), SizeIs(all.size()));
}

TEST_F(Confirming, OtherContentsOfTheHoldoutGiveNewRunsButALogDoesNot) {
  domain = "{choice: [1, 2]}";
  write_text(dir / "in", "2");
  for (const fs::path& holdout : {fs::path("held"), folder / "outside"}) {
    const auto gain = [&] {
      search("echo loss=$((($1 - $(cat $TUNED_INSTANCE)) * ($1 - $(cat $TUNED_INSTANCE))))",
             "num_samples: 2\ninstances: in\nbaseline: {x: 1}\nconfirm: 2\nholdout: " +
                 holdout.native());
      return confirmation()["gain"]["mean"];
    };
    write_text(dir / holdout, "2");
    EXPECT_EQ(gain(), 1) << last.err;
    write_text(dir / holdout, "1");
    EXPECT_EQ(gain(), 0) << last.err;
    write_text(dir / "nohup.out", holdout.native());
    EXPECT_EQ(gain(), 0) << last.err;
    EXPECT_THAT(runs(), IsEmpty());
  }
}

TEST_F(Confirming, AnotherProgramGivesNewRunsEvenWhereEarlierResultsStand) {
  const std::string keys = "baseline: {x: 3}\nconfirm: 2";
  search("echo loss=$1", keys);
  EXPECT_EQ(confirmation()["gain"]["mean"], 2);
  search("echo loss=$((2 - $1))", keys);
  expect_best(0);
  EXPECT_EQ(confirmation()["mean"], -1);
  const fs::path name = fs::directory_iterator(home() / "confirmation")->path().filename();
  EXPECT_THAT(last.err, Not(HasSubstr("the experiment " + name.native())));
}

TEST_F(Confirming, TheFinalNeverPairsRunsOfTwoPrograms) {
  const std::string keys = "baseline: {x: 3}\nconfirm: 2";
  search("[ $1 = 3 -a $TUNED_SEED -gt 1 ] && exit 1; echo loss=$1", keys);
  search("echo loss=$((100 + $1))", keys, {"--accept-earlier"});
  EXPECT_EQ(confirmation()["mean"], 101);
  EXPECT_EQ(confirmation()["gain"]["mean"], 2);
}

TEST_F(Confirming, ABaselineThatAChangeLeftUnrankedRunsAgainOnce) {
  domain = "{choice: [1, 2, 3]}";
  const std::string keys = "num_samples: 3\nbaseline: {x: 3}\nconfirm: 2";
  search("echo loss=$1", keys);
  const Json trials = search("echo loss=$((10 - $1))", keys);
  expect_best(5);  // After two reruns of the earlier best.
  EXPECT_EQ(best["ranked"], true);
  EXPECT_EQ(best["rerun_of"], 0);
  EXPECT_EQ(best["metrics"]["loss"], 7);
  EXPECT_EQ(search("echo loss=$((10 - $1))", keys), trials);
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(Confirming, ItIsOnWithRepeatsAndAFailedRunCountsAsInTheSearch) {
  domain = "{grid: [1]}";
  const char* const flaky = "[ $TUNED_SEED != 15 ] && echo loss=$TUNED_SEED";
  search(flaky, "repeats: 2");
  EXPECT_THAT(column_of(best, "/run~1loss"), ElementsAre(1, 2));
  EXPECT_TRUE(confirmation().is_null());
  EXPECT_THAT(last.err, HasSubstr("every finalist failed in a fresh run"));
  search(flaky, "repeats: 2\nfailure_value: 115");
  EXPECT_EQ(confirmation()["runs"], 10);
  EXPECT_EQ(confirmation()["mean"], 17.5 + 10);  // The seeds are 13 to 22.
}

TEST_F(Confirming, ARaceCapsARunOnceItsTrialCannotWin) {
  // The first trial starts before there is a best one.
  const Json trials = trials_of("sleep $1", "{x}",
                                "space: {x: {grid: [999, 0, 998]}}\nresources: {cpus: 0.5}\n"
                                "max_concurrent_trials: 2\nrepeats: 1\nmetric: wall_s\n"
                                "scheduler: race\nconfirm: 0");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("stopped", "completed", "stopped"));
  EXPECT_THAT(trials[0]["error"].get<std::string>(), HasSubstr("was capped in run 1"));
  EXPECT_GE(trials[2]["metrics"]["wall_s"], trials[1]["metrics"]["wall_s"]);
}

TEST_F(Confirming, ANoteOnAnOverwrittenModelIsAboutItsWinner) {
  search(std::string("touch model.pt; ") + lucky + "; echo loss=9", "score: best\nconfirm: 2");
  expect_best(0);
  for (const std::string& text : {last.err, results().err})
    EXPECT_THAT(text, HasSubstr("but trial 0 ran on"));
}

TEST_F(Confirming, AWinnerMustMeetTheConstraintsInItsFreshRunsToo) {
  domain = "{grid: [1, 2, 3, 4]}";
  // Only the search's seed hides the size, which comes after the best iteration.
  const std::string script =
      R"sh(echo loss=$1; echo loss=9; echo size=$((TUNED_SEED == 1 ? 0 : 10 - $1)))sh";
  const std::string keys = "score: best\nconfirm: 2\nconstraints: size < ";
  search(script, keys + "9");
  expect_best(1);
  search(script, keys + "7");
  expect_best(3);  // It was no finalist.
  search(script, keys + "6");
  EXPECT_EQ(last.status, 1);
  EXPECT_EQ(best, Json());
  EXPECT_TRUE(confirmation().is_null());
  EXPECT_THAT(last.err, AllOf(Not(HasSubstr("best: trial")), Not(HasSubstr("so far"))));
  EXPECT_EQ(text_of(home() / "best.json"), "null\n");
  for (const std::string& text : {last.err, results().err, text_of(home() / "report.html")})
    EXPECT_THAT(text, HasSubstr("each finalist broke a constraint"));
}

TEST_F(Confirming, WithSeveralObjectivesTheFirstIsConfirmed) {
  const std::string keys = "objectives: {loss: min, size: min}\nconfirm: 2";
  search(std::string(lucky) + "; echo size=$1", keys);
  expect_best(0);
  EXPECT_EQ(confirmation()["mean"], 1);
  EXPECT_THAT(each(Json::parse(last.out)["pareto_front"], "/id"), ElementsAre(2, 0));

  fs::remove_all(home());
  search("echo loss=1 size=$1", keys + "\nbaseline: {x: 3}");
  EXPECT_EQ(best["params"]["x"], 1) << "the baseline only ties, and is larger";
}

TEST_F(Confirming, BadInputSaysWhatToDo) {
  const std::string start =
      "command: p {x} {y}\nspace: {x: {uniform: [0, 1]}, y: {choice: [1, 2]}}\n";
  for (const auto& [keys, message] : std::map<std::string, std::string>{
           {"baseline: {x: 1}", "which lacks y"},
           {"baseline: {x: 2, y: 1}", "x is outside its domain"},
           {"baseline: {x: 1, y: 1}\nforbid: x == y", "the baseline is forbidden"},
           {"confirm: 1", "2 or more runs"},
           {"holdout: search.yaml", "needs the key `instances`"},
           {"holdout: search.yaml\ninstances: search.yaml", "leaves the search no instances"},
           {"scheduler: race", "needs `instances` or `repeats`"}}) {
    const Finished refused = tuned_run(start + keys);
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.err, AllOf(HasSubstr("search.yaml:3: "), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace tuned::testing
