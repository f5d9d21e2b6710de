// Objectives and constraints, from the search file to every output.
#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::ContainsRegex;

class Goals : public RankingTest {
 protected:
  [[nodiscard]] std::vector<Json> front() const {
    const Json shown = Json::parse(last.out).at("pareto_front");
    EXPECT_EQ(Json::parse(results().out).at("pareto_front"), shown);
    return each(shown, "/id");
  }

  /// Keeps the processor busy until the shell has used a fifth of a second.
  const std::string burn =
      "until [ $((user + system)) -ge 20 ]; do "
      "read _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ < /proc/$$/stat; done\n";
  const std::string allocate = "dd if=/dev/zero of=/dev/null bs=64M count=1 2> /dev/null\n";
  const std::string both = "objectives: {accuracy: max, latency: min}\n";
  const std::string script = R"sh(echo "accuracy=$1"; echo "latency=$(($1 == 2 ? 9 : $1))")sh";
};

TEST_F(Goals, AllOutputsHaveTheFrontAndOtherConstraintsRankTheSameTrialsAnew) {
  domain = "{grid: [1, 2, 3, 4]}";
  search(script, both + "constraints: [peak_memory_bytes < 2G, accuracy < 4]");
  expect_best(2);
  EXPECT_THAT(front(), ElementsAre(2, 0));
  EXPECT_THAT(run({tuned_binary(), "results", home()}).out,
              ContainsRegex("accuracy +latency +peak_memory_bytes +NOTE +x\n"
                            "2 [^\n]*front +3\n0 [^\n]*front +1\n1 [^\n]*\n"
                            "3 [^\n]*breaks accuracy < 4 +4\n"));
  search(script, both);
  expect_best(3);
  EXPECT_THAT(front(), ElementsAre(3, 2, 0));
  EXPECT_THAT(runs(), ElementsAre());
}

TEST_F(Goals, WhereNoneIsFeasibleThereIsNoWinnerAndTheNearestIsNamed) {
  domain = "{grid: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]}";
  search(script, both + "constraints: accuracy >= 50");
  EXPECT_EQ(last.status, 1);
  EXPECT_EQ(best, Json());
  EXPECT_THAT(front(), ElementsAre());
  EXPECT_THAT(last.err, HasSubstr("so far, no trial meets the constraints, of 10 "));
  EXPECT_THAT(results().err, HasSubstr("trial 10, breaks accuracy >= 50"));
  EXPECT_EQ(text_of(home() / "best.json"), "null\n");
}

TEST_F(Goals, AnObjectiveThatIsNeverPrintedEndsTheSearchEarlyAndCanBeCorrected) {
  const std::string stop = "stop: {same_failures: 2}\n";
  search(script, stop + "objectives: {accuracy: max, latancy: min}");
  EXPECT_EQ(last.status, 1);
  EXPECT_THAT(last.err, ContainsRegex("so far, no trial has reported \"latancy\".* latency"));
  EXPECT_THAT(runs(), ElementsAre("1", "2"));
  search(script, stop + both);
  EXPECT_THAT(runs(), ElementsAre("3"));
  EXPECT_THAT(front(), ElementsAre(2, 0));
}

TEST_F(Goals, OneThatWasStoppedInTimeDoesNotWinWhereAllThatCompleteBreakAConstraint) {
  domain = "{grid: [9, 8, 7]}";
  search(R"sh(for i in 1 2 3; do echo "loss=$((20 - $1)) mem=$(($1 * i))"; read -r _ <&3; done)sh",
         "constraints: mem < 20\nscheduler: hyperband\nmax_iterations: 3");
  EXPECT_THAT(each(Json::parse(last.out)["trials"], "/state"),
              ElementsAre("completed", "stopped", "stopped"));
  EXPECT_EQ(last.status, 1);
  EXPECT_EQ(best, Json());
  EXPECT_THAT(last.err, HasSubstr("Those that were cut short do not count"));
  EXPECT_EQ(text_of(home() / "best.json"), "null\n");
}

TEST_F(Goals, AMeanMeetsAConstraintOnlyIfEveryRunHasIt) {
  const std::string keys = "repeats: 3\nconfirm: 0\nconstraints: mem < 5\n";
  search(R"sh(echo "loss=$1"; [ "$1$TUNED_SEED" = 12 ] || echo mem=1)sh", keys);
  expect_best(1);
  EXPECT_THAT(run({tuned_binary(), "results", home()}).out, HasSubstr("lacks mem in some runs"));
}

TEST_F(Goals, ThePeakOfSeveralRunsIsTheHighest) {
  search("echo loss=$1; [ $1$TUNED_SEED != 12 ] || " + allocate,
         "repeats: 4\nconfirm: 0\nconstraints: peak_memory_bytes < 50M\n");
  expect_best(1);
}

TEST_F(Goals, OnlyAFeasibleTrialReachesTheTarget) {
  search(R"sh(echo "loss=0 size=$((9 / $1))")sh", "constraints: size < 5\nstop: {target: 0}");
  expect_best(1);
  EXPECT_THAT(runs(), ElementsAre("1", "2"));
}

TEST_F(Goals, WhatIsMeasuredAtTheEndCountsForTheBestIteration) {
  search(R"(echo "loss=$1"; echo loss=9)", "score: best\nconstraints: wall_s < 1h");
  expect_best(0);
}

TEST_F(Goals, AChangeThatAltersOnlyTheSecondObjectiveLeavesEarlierTrialsOffTheFront) {
  search(script, both);
  search(R"sh(echo "accuracy=$1 latency=$((100 + $1))")sh", both);
  EXPECT_THAT(front(), Each(::testing::Gt(2)));
}

TEST_F(Goals, ASchedulerThatCannotSeeAnObjectiveSaysSo) {
  const Json trials = search(R"(echo "loss=$1"; echo "loss=$1"; echo size=1)",
                             "objectives: {loss: min, size: min}\nscheduler: asha");
  EXPECT_THAT(each(trials, "/state"), Each("completed"));
  EXPECT_THAT(last.err, HasSubstr("\"size\" is known only at a trial's end"));
}

TEST_F(Goals, ATrialThatWasResumedCountsItsEarlierTime) {
  domain = "1";
  const Json trials =
      search(R"([ -e "$2/a" ] && echo loss=0 && exit; sleep 0.3; echo 1 > "$2/a"; )"
             R"(echo loss=1; read x <&3; exit 1)",
             "max_failures: 1\ncheckpoint_order: save_then_print\nconstraints: wall_s < 0.3");
  EXPECT_EQ(trials[0]["attempts"], 2);
  EXPECT_THAT(last.err, HasSubstr("breaks wall_s < 0.3"));
}

TEST_F(Goals, ProcessorTimeAndMemoryFromBeforeAFailureOrAPauseCount) {
  domain = "1";
  const std::string first = R"([ -s "$2/a" ] && read x < "$2/a" && echo loss=0 && exit; )" + burn +
                            allocate + R"(echo 1 > "$2/a"; echo loss=1; read x <&3; )";
  for (const auto& [rest, keys] : {std::pair("exit 1", "max_failures: 1"),
                                   std::pair("sleep 99", "scheduler: {pbt: {interval: 1}}")}) {
    fs::remove_all(home());
    const Json trials = search(
        first + rest, std::string(keys) + "\nmax_iterations: 2\ncheckpoint_order: save_then_print");
    EXPECT_EQ(trials[0]["attempts"], 2) << keys;
    EXPECT_GE(trials[0]["metrics"]["cpu_s"], 0.19) << keys;
    EXPECT_GE(trials[0]["metrics"]["peak_memory_bytes"], 64 << 20) << keys;
  }
}

TEST_F(Goals, AScriptThatIsEndedCountsTheProgramThatItWaitsFor) {
  domain = "1";
  write_text(dir / "train.sh", burn + "echo loss=1; echo loss=2; sleep 99");
  const Json trials = search("sh train.sh; true", "max_iterations: 1\nconstraints: cpu_s < 0.15");
  EXPECT_GE(trials[0]["metrics"]["cpu_s"], 0.19);
  EXPECT_THAT(last.err, HasSubstr("breaks cpu_s < 0.15"));
}

TEST_F(Goals, WhatIsUsedAfterTheBestIterationCounts) {
  domain = "1";
  search("echo loss=1; read x <&3\n" + allocate + "echo loss=2",
         "score: best\nconstraints: peak_memory_bytes < 60M");
  EXPECT_THAT(last.err, HasSubstr("breaks peak_memory_bytes <"));
}

TEST_F(Goals, ASchedulerSeesWhatIsMeasuredInEachIteration) {
  domain = "1";
  const Json trials = search("for i in 1 2 3; do echo loss=$1; read x <&3; done",
                             "objectives: {loss: min, peak_memory_bytes: min}\nscheduler: asha");
  EXPECT_THAT(column_of(trials[0], "/peak_memory_bytes"), Each(::testing::Gt(0)));
  EXPECT_THAT(last.err, Not(HasSubstr("is known only at a trial's end")));
}

TEST_F(Goals, AMistakeInTheFileIsRefusedWithItsLine) {
  for (const auto& [keys, fault] : std::vector<std::pair<std::string, std::string>>{
           {"objectives: [accuracy, latency]", ":2: objectives: needs metrics with their modes"},
           {both + "metric: accuracy", ":3: metric: `objectives` takes its place"},
           {both + "searcher: cma_es", ":3: searcher: cma_es: it follows one value"},
           {"constraints: recall = 0.9", "as in `recall >= 0.9`"},
           {"constraints: 0.9 <= recall", "as in `recall >= 0.9`"},
           {"constraints: size_mb < 2G", "\"2G\" is no bound for size_mb"},
           {"constraints: latency < 5m", "\"5m\" is no bound for latency"}}) {
    EXPECT_THAT(tuned_run("command: echo\n" + keys, {"--dry-run"}).err, HasSubstr(fault));
  }
}

}  // namespace
}  // namespace tuned::testing
