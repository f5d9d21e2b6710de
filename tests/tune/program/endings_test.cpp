#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using CommandEndings = CommandTest;

TEST_F(CommandEndings, AtItsLimitOrTargetAProgramIsLeftToFinish) {
  // Longer than a program that is cut short would get.
  const char* const script = "echo loss=1; sleep 1; echo done > model; echo test=5";
  for (const char* end : {"max_iterations: 1", "stop: {target: 2}"}) {
    trials_of(script, "", end);
    EXPECT_EQ(text_of(home_of(best) / "model"), "done\n") << end;
    EXPECT_EQ(best["metrics"]["test"], 5) << end;
  }
}

TEST_F(CommandEndings, OneThatIsRestartedAfterItsLastIterationStillWritesItsResults) {
  trials_of(
      "if [ $2 = 0 ]; then echo 1 > $1/e; echo loss=1; read -r _ <&3; exit 1; fi; echo $2 > model",
      "{checkpoint_dir} {start_iteration}", "max_iterations: 1\nmax_failures: 1");
  EXPECT_EQ(text_of(home_of(best) / "model"), "1\n");
}

TEST_F(CommandEndings, OneThatNeverFinishesIsEndedAtABoundThatItsResultNames) {
  write_text(dir / "search.yaml", "command: sh -c 'echo loss=1; sleep 999'\nmax_iterations: 1");
  const Finished finished = run({tuned_binary(), "run", dir / "search.yaml", "--json"},
                                {.env = {{"TUNED_MAX_WRAP_UP_S", "1"}}});
  const Json trial = Json::parse(finished.out)["best"];
  EXPECT_EQ(trial["state"], "completed");
  EXPECT_THAT(trial["error"], AllOf(HasSubstr("1 s after"), HasSubstr("TUNED_MAX_WRAP_UP_S")));
}

TEST_F(CommandEndings, OneThatGoesOnKeepsItsLastCountedFilesAndLaterOnesEndAtOnce) {
  const std::string save = "echo $e > model; echo > new$e; rm -f new$((e - 1)); ";
  const std::string print = "echo loss=$e; ";
  for (const std::string& epoch : {save + print, print + save}) {
    // Only the first trial would ever print a third line.
    const Json trials =
        trials_of("for e in 1 2 3 4; do sleep 0.3; [ $1$e = 13 ] && sleep 999; " + epoch + "done",
                  "{trial_id}", "max_iterations: 2\nnum_samples: 2\nmax_concurrent_trials: 1");
    for (const Json& trial : trials) {
      EXPECT_EQ(trial["error"], "");
      EXPECT_EQ(text_of(home_of(trial) / "model"), "2\n") << epoch;
      EXPECT_THAT(names_in(home_of(trial)),
                  AllOf(::testing::Contains("new2"), ::testing::Not(::testing::Contains("new3"))));
    }
  }
}

TEST_F(CommandEndings, OutputInDoubtStopsTheSearchWhichGoesOnWithTheLineThatItOffers) {
  write_text(dir / "run.sh",
             "echo >> $MARKS/runs; echo val loss: $((9 - $1)); echo train loss: $1");
  const std::string search =
      "command: sh run.sh {x}\nspace: {x: {grid: [1, 2, 3]}}\nname: a\nmode: min\n"
      "max_concurrent_trials: 1\nfailure_value: 99\nmax_failures: 2\n";
  const Finished refused = tuned_run(search, {"--json"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_EQ(refused.out, "");
  EXPECT_THAT(refused.err, AllOf(HasSubstr("train loss: 1"), HasSubstr("metric: val loss")));
  EXPECT_EQ(text_of(folder / "runs"), "\n");
  const Finished settled = tuned_run(search + "metric: val loss", {"--json"});
  ASSERT_EQ(settled.status, 0) << settled.err;
  EXPECT_EQ(Json::parse(settled.out)["best"]["params"]["x"], 3);
}

TEST_F(CommandEndings, FoldsStopTheSearchAlsoWhereALimitWouldEndTheRunFirst) {
  write_text(dir / "run.sh",
             "for f in 1 2 3 4 5; do echo Fold $f loss: $f; read -r _ <&3; done; echo Mean: 3");
  for (const char* end : {"max_iterations: 1", "max_iterations: 3", "stop: {target: 1.5}",
                          "max_iterations: 3\nscheduler: asha\nnum_samples: 4"}) {
    const Finished refused = tuned_run(std::string("command: sh run.sh\n") + end);
    EXPECT_EQ(refused.status, 2) << end;
    EXPECT_THAT(refused.err, AllOf(HasSubstr("Fold 5 loss: 5"), HasSubstr("Mean: 3"))) << end;
  }
  write_text(dir / "run.sh", "while :; do echo seed $((s += 1)) loss: 1; read -r _ <&3; done");
  EXPECT_EQ(tuned_run("command: sh run.sh\nmax_iterations: 3").status, 2);

  write_text(dir / "run.sh", "echo Fold $1; for e in 3 2 1; do echo loss: $e; read -r _ <&3; done");
  const Finished refused = tuned_run("command: sh run.sh 1/5\nmax_iterations: 2");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("\"Fold 1/5\""), HasSubstr("parse: ")));
  EXPECT_EQ(tuned_run("command: sh run.sh 3/5\nmax_iterations: 2").status, 0);

  write_text(dir / "run.sh", "echo Fold 1/5; echo loss: $1; sleep 999");
  for (const char* end : {"1\ntime_budget: 2", "nan\nscheduler: asha"}) {
    const Finished cut = tuned_run(std::string("command: sh run.sh ") + end);
    EXPECT_EQ(cut.status, 2) << end;
    EXPECT_THAT(cut.err, HasSubstr("\"Fold 1/5\"")) << end;
  }
}

TEST_F(CommandEndings, OneThatTheBudgetEndsAfterItsLastIterationIsInDoubt) {
  write_text(dir / "run.sh", "echo loss=1; sleep 999; echo > model");
  const Finished refused = tuned_run("command: sh run.sh\nmax_iterations: 1\ntime_budget: 2");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("before the command had finished"));
}

TEST_F(CommandEndings, ASaveThatMayBeEitherIterationsStopsTheSearchUntilAKeySettlesIt) {
  const char* const script =
      "echo 0 > $1/e; for e in 1 2 3; do sleep 0.4; echo loss=$((e != 2)); sleep 0.02; echo $e > "
      "$1/e; done";
  write_text(dir / "run.sh", script);
  const Finished refused = tuned_run("command: sh run.sh {checkpoint_dir}");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("checkpoint_order: print_then_save"));
  trials_of(script, "{checkpoint_dir}", "score: best\ncheckpoint_order: print_then_save");
  EXPECT_EQ(text_of(best["checkpoint"].get<std::string>() + "/e"), "2\n");
}

TEST_F(CommandEndings, ASaveAfterTheLastLineShowsThatTheEarlierOnesFollowedTheirsToo) {
  write_text(dir / "run.sh",
             "sleep 0.5; echo 0 > $1/e\n"
             "for e in 1 2; do sleep 0.3; echo loss=$e; sleep 0.5; echo $e > $1/e; done");
  const Finished refused = tuned_run("command: sh run.sh {checkpoint_dir}");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("checkpoint_order: print_then_save"));
}

TEST_F(CommandEndings, ASaveInEveryOtherEpochBeforeALongValidationIsNotTakenForTheEarlierLines) {
  write_text(dir / "run.sh",
             "for e in 1 2 3 4 5; do sleep 0.15; [ $((e % 2)) = 0 ] && echo $e > $1/e\n"
             "sleep 0.5; echo loss=$e; done");
  for (const char* search : {"{checkpoint_dir}\nmax_iterations: 1", ".\nmax_iterations: 3"}) {
    const Finished refused = tuned_run(std::string("command: sh run.sh ") + search);
    EXPECT_EQ(refused.status, 2) << search;
    EXPECT_THAT(refused.err, HasSubstr("checkpoint_order: save_then_print"));
  }
  trials_of(text_of(dir / "run.sh"), ".", "max_iterations: 3\ncheckpoint_order: save_then_print");
  EXPECT_EQ(text_of(home_of(best) / "e"), "2\n");
}

TEST_F(CommandEndings, OfSavesByStepsOnlyOneAtALineIsACheckpoint) {
  const char* const script =
      "for s in 1 2 3 4 5 6 7 8 9; do sleep 0.2; [ $((s % 2)) = 0 ] && echo $s > $1/step\n"
      "[ $((s % 3)) = 0 ] && echo loss=$s; done";
  trials_of(script, "{checkpoint_dir}", "checkpoint_order: by_steps");
  EXPECT_THAT(names_in(home_of(best)),
              ::testing::Contains(::testing::StartsWith("checkpoint_")).Times(1));
  EXPECT_EQ(text_of(home_of(best) / "checkpoint_000002/step"), "6\n");
}

TEST_F(CommandEndings, AModelThatHeldBackOutputHasLostStopsTheSearch) {
  write_text(dir / "run.sh",
             "for e in 1 2 3 4; do sleep 0.3; echo $e > model; echo loss=$e; done | tac | tac");
  const Finished refused = tuned_run("command: sh run.sh\nmax_iterations: 2");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, AllOf(HasSubstr("the model of that iteration"), HasSubstr("flush")));
}

TEST_F(CommandEndings, AModelOfAProgramThatOutrunsItsHaltIsInDoubtButItsLogsAreNot) {
  const std::string lines = "; printf 'loss=3\\nloss=2\\nloss=1\\n'";
  write_text(dir / "run.sh", "echo 3 > model" + lines);
  const Finished refused = tuned_run("command: sh run.sh\nmax_iterations: 2");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("the model of that iteration"));
  for (const char* writes : {"true", "echo 3 > train.log; echo 3 > history.csv"}) {
    trials_of(writes + lines, "", "max_iterations: 2");
    EXPECT_EQ(last.status, 0) << last.err;
    EXPECT_EQ(best["error"], "");
  }
}

/// The scheduler stops trial 1 at its second iteration. `end` follows trial 0's last.
std::string stopped_at_two(const std::string& pipe, const std::string& end) {
  return "for e in 1 2 3 4; do sleep 0.3; echo $e > model\n"
         "case $1$e in 0?) echo loss=5;; ?1) echo loss=1;; *) echo loss=9;; esac; done" +
         pipe + "\n[ $1 != 0 ] || " + end;
}
const std::string two_under_asha =
    "num_samples: 2\nmax_concurrent_trials: 1\nkeep: model\n"
    "scheduler: {asha: {min_iterations: 2, reduction_factor: 2}}\n";

TEST_F(CommandEndings, AWinnerThatWasCutShortIsRefusedUntilItsFilesAreCertain) {
  for (const auto& [score, end] : {std::pair{"best", "true"}, {"last", "false"}}) {
    const std::string keys = two_under_asha + "name: " + score + "\nscore: " + score;
    write_text(dir / "run.sh", stopped_at_two(" | tac | tac", end));
    for (int run = 0; run < 2; ++run) {
      const Finished refused = tuned_run("command: sh run.sh {trial_id}\n" + keys, {"--json"});
      EXPECT_EQ(refused.status, 2) << score;
      EXPECT_EQ(refused.out, "");
      EXPECT_THAT(refused.err, AllOf(HasSubstr("trial 1 has the best value"), HasSubstr("flush")));
      EXPECT_THAT(refused.err, ::testing::Not(::testing::ContainsRegex("by trial 1|best: ")));
    }
    const fs::path results = dir / "tuned_results" / score;
    EXPECT_EQ(text_of(results / "best.json"), "null\n");
    EXPECT_THAT(text_of(results / "report.html"), HasSubstr("trial 1 has the best value"));
    EXPECT_EQ(Json::parse(run({tuned_binary(), "results", results, "--json"}).out)["best"], Json());
    EXPECT_EQ(run({tuned_binary(), "results", results}).status, 2);
    trials_of(stopped_at_two("", end), "{trial_id}", keys);
    EXPECT_EQ(last.status, 0) << last.err;
    EXPECT_EQ(best["id"], 1);
    EXPECT_EQ(text_of(home_of(best) / "model"), "2\n") << score;
  }
}

TEST_F(CommandEndings, ARunSaysThatAWinnerThatWasCutShortLacksTheModelOfItsEnd) {
  const std::string epochs =
      "for e in 1 2 3 4; do sleep 0.3\n"
      "case $1$e in 0?) echo loss=5;; ?1) echo loss=1;; *) echo loss=9;; esac; done\n";
  trials_of(epochs + "echo > model", "{trial_id}", two_under_asha + "score: best");
  EXPECT_EQ(best["id"], 1);
  EXPECT_THAT(last.err, HasSubstr("trial 1, was cut short, and has no model, which trial 0"));
  trials_of(epochs, "{trial_id}", two_under_asha + "score: best");
  EXPECT_THAT(last.err, ::testing::Not(HasSubstr("has no model")));
  trials_of("echo loss=1; sleep 999; echo > model", "", "num_samples: 1\ntime_budget: 2");
  EXPECT_THAT(last.err, AllOf(HasSubstr("has no model if"), HasSubstr("for 1 iteration,")));
}

TEST_F(CommandEndings, ASaveInAVeryLongIterationThatTheBudgetEndsIsInDoubt) {
  write_text(dir / "run.sh",
             "for e in 1 2; do sleep 0.1; echo $e > model; echo loss=$e; done\n"
             "sleep 1; echo 3 > model; sleep 999");
  const Finished refused = tuned_run("command: sh run.sh\nnum_samples: 1\ntime_budget: 4");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("saved model long after its last line"));
}

TEST_F(CommandEndings, ADoubtAboutALosersFilesStopsNothing) {
  const Json trials =
      trials_of(stopped_at_two(" | tac | tac", "true"), "{trial_id}", two_under_asha);
  EXPECT_EQ(last.status, 0);
  EXPECT_EQ(best["id"], 0);
  EXPECT_THAT(trials[1]["error"], HasSubstr("tuned_doubt.txt"));
  EXPECT_THAT(text_of(home_of(trials[1]) / "tuned_doubt.txt"), HasSubstr("the model of that"));
}

TEST_F(CommandEndings, OneThatTheBudgetEndsInMidIterationKeepsItsLastCountedFiles) {
  trials_of(
      "for e in 1 2 3; do sleep 1.5; echo $e > model; [ $e = 3 ] && sleep 999; echo loss=$e; done",
      "", "num_samples: 1\ntime_budget: 6\ncheckpoint_order: save_then_print");
  EXPECT_EQ(text_of(home_of(best) / "model"), best["iteration"].dump() + '\n');
}

TEST_F(CommandEndings, ARunSaysWhereItsCommandWasEndedBeforeItHadSaved) {
  write_text(dir / "run.sh",
             "echo > settings.json\n"
             "for e in 1 2 3; do sleep 0.2; echo loss=$e; done; sleep 9; echo > model");
  EXPECT_THAT(tuned_run("command: sh run.sh\nmax_iterations: 2").err, HasSubstr("saved nothing"));
  for (const std::string file : {"progress.txt", "net.pt"}) {
    trials_of("for e in 1 2 3; do sleep 0.2; echo $e > $1; echo loss=$e; done; sleep 9", file,
              "max_iterations: 2");
    EXPECT_EQ(last.err.find("saved nothing") == std::string::npos, file == "net.pt") << last.err;
  }
}

TEST_F(CommandEndings, OneThatSavesInEpochsWithoutALineKeepsTheFirstSaveAfterItsLast) {
  trials_of(
      "for e in 1 2 3 4 5 6; do sleep 0.25; [ $((e % 3)) = 0 ] && echo loss=$e\n"
      "echo $e > model; done",
      "", "max_iterations: 1\ncheckpoint_order: print_then_save");
  EXPECT_EQ(text_of(home_of(best) / "model"), "3\n");
}

TEST_F(CommandEndings, AFileThatWasHalfWrittenAtTheLastLineIsNotPutBack) {
  write_text(dir / "run.sh",
             "for e in 1 2; do sleep 0.5; exec 4> model; echo loss=$e; sleep 0.2\n"
             "echo $e >&4; exec 4>&-; done; sleep 9");
  const Finished refused =
      tuned_run("command: sh run.sh\nmax_iterations: 1\ncheckpoint_order: save_then_print");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("still writing model"));
}

TEST_F(CommandEndings, ARunSaysWhereTheModelIsOfAnotherIterationThanTheValue) {
  const char* const script =
      "for e in 1 2 3 4; do sleep 0.3; [ $((e % 2)) = 0 ] && echo $e > model\n"
      "echo loss=$((e == $1 ? 0 : 9 - e)); done; sleep $2";
  trials_of(script, "0 9", "max_iterations: 3");
  EXPECT_THAT(last.err, HasSubstr("at iteration 3, but its model is of about iteration 2"));
  trials_of(script, "2 9", "max_iterations: 3");
  EXPECT_EQ(best["error"], "") << "it may save only when it improves";
  trials_of(script, "3 0", "score: best");
  EXPECT_THAT(last.err, HasSubstr("its model, that is of iteration 4"));
}

TEST_F(CommandEndings, AHaltReachesAProcessInASessionOfItsOwn) {
  write_text(dir / "train.sh",
             "trap 'echo > $MARKS/continued' CONT; echo 1 > $1/e; echo loss=1\n"
             "until [ -e $MARKS/continued ]; do sleep 0.01; done");
  trials_of("setsid -w sh train.sh $1; true", "{checkpoint_dir}", "run_timeout: 30");
  EXPECT_EQ(best["state"], "completed");
}

TEST_F(CommandEndings, AllTrialsOfAllRunsAreInTheFirstUnit) {
  const char* const script =
      "case $1 in 0) echo t: 1.5 s;; 1) echo t: 250ms;; *) echo t: 2 min;; esac";
  const std::string search = "name: a\nmetric: t\nmode: min\nmax_concurrent_trials: 1\n";
  trials_of(script, "{trial_id}", search, {"--num-samples", "2"});
  EXPECT_THAT(each(trials_of(script, "{trial_id}", search, {"--num-samples", "3"}), "/metrics/t"),
              ElementsAre(1.5, 0.25, 120));
}

TEST_F(CommandEndings, AMetricsFileIsReadInPlaceOfTheOutputAndAnOldOneIsNot) {
  write_text(dir / "out/m.jsonl", "{\"val\": {\"loss\": 0}}\n");
  const Json trials = trials_of(
      R"(echo val/loss=0; for v in 5 $1; do echo "{\"val\": {\"loss\": $v}}" >> out/m.jsonl; done)",
      "{x}", "metric: val/loss\nmode: min\nmetrics_file: out/m.jsonl\nspace: {x: {grid: [2, 1]}}");
  EXPECT_THAT(column_of(best, "/val~1loss"), ElementsAre(5, 1));
  EXPECT_THAT(trials_of("echo loss=1", "", "metrics_file: m.csv")[0]["error"],
              HasSubstr("wrote no \"loss\" to m.csv"));
}

TEST_F(CommandEndings, ADryRunShowsWhatItWouldTakeFromALog) {
  write_text(folder / "log", "epoch=1 loss: 2 s\nbest loss: 2 s\nepoch=2 loss: 500 ms\n");
  const Finished shown = tuned_run("command: a", {"--dry-run", "--log", "log", "--json"});
  EXPECT_THAT(each(Json::parse(shown.out)["iterations"], "/metrics/loss"), ElementsAre(2, 0.5));
  EXPECT_THAT(tuned_run("command: a", {"--dry-run", "--log", "log"}).out,
              HasSubstr("0.5 s, from iteration 2"));
  EXPECT_EQ(tuned_run("command: a\nmetric: acc\nmode: max", {"--dry-run", "--log", "log"}).status,
            1);
  write_text(folder / "log", "a loss=1\nb loss=2\n");
  EXPECT_THAT(tuned_run("command: a", {"--dry-run", "--log", "log"}).err,
              HasSubstr("metric: b loss"));
}

}  // namespace
}  // namespace tuned::testing
