// `tuned run` continues an experiment in another space.
#include <csignal>

#include "tests/support/eventually.hpp"
#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

const std::string gives_x = "echo loss=$1";

class ChangedSpace : public RankingTest {
 protected:
  /// Its script gets `words`, and gives their sum.
  Finished run_with(const std::string& words, const std::string& space,
                    const std::string& keys = {}) {
    fs::remove(folder / "runs");
    write_text(dir / "run.sh", "echo \"$*\" >> \"$MARKS/runs\"\necho loss=$(($1 + ${2:-5}))");
    return last = tuned_run("name: a\nmax_concurrent_trials: 1\ncommand: sh run.sh " + words +
                                "\nspace: {" + space + "}\n" + keys,
                            {"--json"});
  }
};

TEST_F(ChangedSpace, AGridRunsOnlyWhatIsNewAndWhatItDroppedCannotWinUntilItIsBack) {
  search(gives_x, "num_samples: 2");
  domain = "{grid: [4, 3, 2]}";
  const Json trials = search(gives_x, "num_samples: 2");
  EXPECT_THAT(runs(), ElementsAre("4", "4"));
  EXPECT_THAT(each(trials, "/ranked"),
              ElementsAre(false, true, true, false, true, true, true, true));
  expect_best(1);
  EXPECT_THAT(results().err, HasSubstr("2 of 8 trials lie outside the space, and cannot win until "
                                       "it is widened, though trial 0 leads with loss 1."));
  domain = "{grid: [1, 2, 3, 4]}";
  search(gives_x, "num_samples: 2");
  EXPECT_THAT(runs(), IsEmpty());
  expect_best(0);
}

TEST_F(ChangedSpace, WhatIsNowForbiddenCannotWinUntilItIsAllowedAgain) {
  search(gives_x);
  search(gives_x, "forbid: x == 1");
  expect_best(1);
  EXPECT_THAT(last.err, HasSubstr("what it forbids has changed. That leaves 1 of 3 trials"));
  search(gives_x, "forbid: x == 1");
  expect_best(1);
  EXPECT_THAT(last.err, Not(HasSubstr("goes on in another space")));
  search(gives_x, "forbid: x < 3");
  expect_best(2);
  EXPECT_EQ(search(gives_x).size(), 3U);
  expect_best(0);
}

TEST_F(ChangedSpace, ANewConditionLeavesOutTheTrialsThatHadAnotherValue) {
  run_with("{x} {y}", "x: {grid: [1, 3]}, y: {grid: [1, 5]}");
  for (const std::string when : {"{x: 3}", "x > 1"}) {
    run_with("{x} {y}", "x: {grid: [1, 3]}, y: {grid: [1, 5], otherwise: 5, when: " + when + "}");
    EXPECT_EQ(Json::parse(last.out)["best"]["params"], (Json{{"x", 3}, {"y", 1}})) << when;
    EXPECT_THAT(runs(), IsEmpty());
  }
}

TEST_F(ChangedSpace, AFiniteSpaceThatWasUsedUpGoesOnWithItsNewPoints) {
  domain = "{choice: [1, 2, 3]}";
  search(gives_x, "num_samples: 10");
  domain = "{uniform_int: [2, 5]}";
  search(gives_x, "num_samples: 10");
  EXPECT_THAT(runs(), UnorderedElementsAre("4", "5"));
  EXPECT_EQ(best["params"]["x"], 2);
}

TEST_F(ChangedSpace, ATrialThatLostARaceRunsAgainOnceItsRivalLiesOutside) {
  const std::string keys = "repeats: 8\nscheduler: race\nconfirm: 0";
  run_with("{x}", "x: {grid: [1, 2]}", keys);
  EXPECT_THAT(last.err, HasSubstr("1 completed, 1 stopped"));
  EXPECT_EQ(run_with("{x}", "x: {grid: [2]}", keys).status, 0);
  EXPECT_THAT(last.err, HasSubstr("1 stopped trial may now win"));
  EXPECT_EQ(runs(), std::vector<std::string>(8, "2"));
  run_with("{x}", "x: {grid: [2]}", keys);
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(ChangedSpace, TrialsOutsideTheSpaceGuideTheSearch) {
  const std::string keys = "seed: 1\nname: a\nmax_concurrent_trials: 1\n";
  const std::string script = "echo loss=$(($2 + ($1 - 700) * ($1 - 700)))";
  const std::string space = "space: {x: {uniform_int: [0, 1000]}, y: ";
  trials_of(script, "{x} {y}", keys + space + "1}\nnum_samples: 16");
  const Json earlier_best = best["params"]["x"];
  const Json trials = trials_of(script, "{x} {y}", keys + space + "2}\nnum_samples: 18");
  ASSERT_EQ(trials.size(), 18U);
  EXPECT_EQ(best["params"]["y"], 2);
  EXPECT_THAT((std::vector{trials[16]["params"]["x"], trials[17]["params"]["x"]}),
              ::testing::Contains(earlier_best));
}

TEST_F(ChangedSpace, ANewParameterNeedsTheValueThatEarlierTrialsHad) {
  run_with("{x}", "x: {grid: [1, 2]}");
  const std::string record = text_of(home() / "experiment.db");
  EXPECT_EQ(run_with("{x} {y}", "x: {grid: [1, 2]}, y: {grid: [5, 7]}").status, 2);
  EXPECT_THAT(last.err, AllOf(HasSubstr("space.y was absent"), HasSubstr("\n  earlier: VALUE\n")));
  EXPECT_EQ(text_of(home() / "experiment.db"), record);

  // The command has changed too, so the best is measured again, which checks that value.
  run_with("{x} {y}", "x: {grid: [1, 2]}, y: {grid: [5, 7], earlier: 5}");
  EXPECT_THAT(runs(), ElementsAre("1 5", "1 7", "2 7"));
  const Json all = Json::parse(last.out);
  EXPECT_THAT(each(all["trials"], "/ranked"), Each(true));
  EXPECT_EQ(all["best"]["id"], 0);
  EXPECT_EQ(all["command"], Json({"sh", "run.sh", "1", "5"}));
  EXPECT_EQ(run_with("{x} {y}", "x: {grid: [1, 2]}, y: {grid: [5, 7]}").status, 0);
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(ChangedSpace, AWrongEarlierValueCanBeCorrected) {
  run_with("{x}", "x: 1");
  run_with("{x}", "x: 1, y: {grid: [5, 7], earlier: 50}");
  run_with("{x}", "x: 1, y: {grid: [4, 5, 7], earlier: 4}");
  EXPECT_THAT(runs(), IsEmpty());
  EXPECT_THAT(each(Json::parse(last.out)["trials"], "/params/y"), ElementsAre(4, 5, 7));
}

TEST_F(ChangedSpace, AParameterOfANewValueNeedsNoneAndMayLeaveWithIt) {
  run_with("{x} {y}", "x: {grid: [2]}, y: {fixed: 5}");
  const std::string more = "x: {grid: [1, 2]}, y: 5, z: {grid: [a, b], when: {x: 1}}";
  EXPECT_EQ(run_with("{x} {y}", more).status, 0) << last.err;
  EXPECT_THAT(runs(), ElementsAre("1 5", "1 5"));
  EXPECT_EQ(Json::parse(run_with("{x} {y}", "x: {grid: [2]}, y: 5").out)["best"]["id"], 0);
  EXPECT_EQ(run_with("{x}", "x: {grid: [2]}").status, 2);
  EXPECT_THAT(last.err, AllOf(HasSubstr("space.y is gone"), HasSubstr("\n  y: VALUE\n")));
}

TEST_F(ChangedSpace, AnUnfinishedTrialOutsideWaitsForItsPoint) {
  const std::string script =
      "while [ $1 = 2 -a -e \"$MARKS/hold\" ]; do sleep 0.01; done; echo loss=$1";
  domain = "{grid: [1, 2]}";
  search(script);
  fs::remove_all(home());
  fs::remove(folder / "runs");
  write_text(folder / "hold", "");
  Process program({tuned_binary(), "run", dir / "search.yaml"},
                  {.env = {{"MARKS", folder.path()}, {"TMPDIR", folder.path()}}});
  ASSERT_TRUE(eventually(
      [&] { return runs().size() == 2 && Json::parse(results().out)["trials"].size() == 2; }));
  program.signal(SIGKILL);
  program.wait();
  fs::remove(folder / "hold");

  domain = "{grid: [1, 3]}";
  EXPECT_THAT(each(search(script, "scheduler: asha"), "/state"),
              ElementsAre("completed", "pending", ::testing::Ne("pending")));
  EXPECT_THAT(runs(), ElementsAre("3"));
  domain = "{grid: [1, 2, 3]}";
  EXPECT_EQ(search(script).at(1)["state"], "completed");
  EXPECT_THAT(runs(), ElementsAre("2"));
}

}  // namespace
}  // namespace tuned::testing
