#include <csignal>

#include "tests/support/sanitizers.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using Command = CommandTest;

TEST_F(Command, GetsEachChoiceAsItIsWrittenInItsWordsAndItsVariables) {
  const Json trials = trials_of(
      R"(printf '%s|' "$@" "$TUNED_PARAM_a_b" > got; cat params.json >> got; echo loss=1)", "{a.b}",
      "space: {a.b: {grid: [yes, no, 007, 1.10, 1e3, null, True, '$(id); x', [-p, q], []]}}");
  std::vector<std::string> got;
  for (const Json& trial : trials) got.push_back(lines_of(home_of(trial) / "got").at(0));
  EXPECT_THAT(got,
              ElementsAre(R"(yes|yes|{"a.b":"yes"})", R"(no|no|{"a.b":"no"})",
                          R"(007|007|{"a.b":"007"})", R"(1.10|1.10|{"a.b":"1.10"})",
                          R"(1e3|1e3|{"a.b":1000.0})", R"(null|null|{"a.b":"null"})",
                          R"(True|True|{"a.b":true})", R"($(id); x|$(id); x|{"a.b":"$(id); x"})",
                          R"(-p|q|-p q|{"a.b":"-p q"})", R"(|{"a.b":""})"));
}

TEST_F(Command, TextInACellStaysText) {
  const Json trials = trials_of("echo loss=-1 @x=2", "", "space: {w: {grid: ['=1+1', '+a,b']}}");
  EXPECT_THAT(lines_of(home_of(trials[0]) / "../../trials.csv"),
              ElementsAre(HasSubstr(",'@x,"), AllOf(HasSubstr(",-1,"), HasSubstr(",'=1+1,")),
                          HasSubstr(",\"'+a,b\",")));
}

TEST_F(Command, ThatBuffersItsOutputIsStillStoppedEarlyWithAllThatItStarted) {
  // sed holds its output back unless that goes to a terminal. The second trial would never end.
  const Json trials =
      trials_of(R"(
setsid sleep 999 > /dev/null 2>&1 &
echo $! > "$MARKS/$1"
{ echo "loss=$1"; if [ "$1" = 2 ]; then sleep 999; fi; echo loss=0; } | sed ''
)",
                "{x}", "space: {x: {grid: [1, 2]}}\nscheduler: asha\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "stopped"));
  for (const char* mark : {"1", "2"}) EXPECT_NE(::kill(std::stoi(text_of(folder / mark)), 0), 0);
}

TEST_F(Command, InPythonIsStoppedEarlyToo) {
  write_text(dir / "a.py",
             "import sys, time\nprint('loss =', sys.argv[1])\ntime.sleep(999 * int(sys.argv[1]))");
  const Json trials = trials_of("/usr/bin/python3 a.py $1", "{trial_id}",
                                "scheduler: asha\nnum_samples: 2\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "stopped"));
}

TEST_F(Command, IsSeenOnStandardErrorAndScoredAtItsBestRound) {
  fs::create_directories(dir);
  fs::copy(OUTPUTS "xgboost.stderr", dir);
  const Json trials = trials_of(
      R"(if [ "$1" = 0 ]; then cat xgboost.stderr; else echo valid-mlogloss:9; sleep 999; fi >&2)",
      "{trial_id}",
      "metric: valid-mlogloss\nmode: Minimize\nscore: best\nscheduler: asha\nnum_samples: "
      "2\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "stopped"));
  EXPECT_EQ(best["iteration"], 3);
  EXPECT_EQ(text_of(home_of(best) / "stderr.log"), text_of(OUTPUTS "xgboost.stderr"));
}

TEST_F(Command, CountsItsIterationsByAMetric) {
  const char* const script =
      R"sh(for step; do echo "step=$step/9 loss=$((99 - step - $#))"; shift; done)sh";
  EXPECT_THAT(column_of(trials_of(script, "0 1 1 2", "iteration: step")[0], "/training_iteration"),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(column_of(best, "/loss"), ElementsAre(95, 96, 96));
  EXPECT_THAT(
      column_of(trials_of(script, "10 5000 9000 9900", "iteration: step\nmax_iterations: 8000")[0],
                "/training_iteration"),
      ElementsAre(10, 5000, 9000));
}

TEST_F(Command, WithSeveralLinesForACountIsJudgedByTheLastAndRefusedWhereItGoesBack) {
  const char* const script =
      "for e in $1; do for b in 9 8 $2; do echo e=$e loss=$b; read -r _ <&3; done; done; echo > "
      "model";
  const Json trials = trials_of(script, "'1 2 3' {x}",
                                "iteration: e\nmax_iterations: 3\nspace: {x: {grid: [1, 2]}}\n"
                                "scheduler: {asha: {min_iterations: 2}}\nmax_concurrent_trials: 1");
  EXPECT_THAT(each(trials, "/iteration"), ElementsAre(3, 2));
  EXPECT_THAT(column_of(best, "/loss"), ElementsAre(1, 1, 1));
  EXPECT_TRUE(fs::exists(home_of(best) / "model"));
  EXPECT_THAT(trials_of(script, "'1 2 1' 1", "iteration: e")[0]["error"],
              HasSubstr("went back to 1"));
}

TEST_F(Command, ThatFailsHasItsFailureValueEvenAfterABetterLineAndIsNotPassedOffAsAResult) {
  const Json trials =
      trials_of("echo loss=0; echo loss=1; echo why >&2; exit 3", "",
                "score: best\nfailure_value: 99\nnum_samples: 500\nspace: {x: {uniform: [0, 1]}}");
  EXPECT_LT(trials.size(), 100U);
  EXPECT_EQ(best["metrics"]["loss"], 99);
  EXPECT_THAT(last.err,
              AllOf(HasSubstr("every run failed"), HasSubstr("why"), HasSubstr("status 3")));
}

TEST_F(Command, MayWriteItsResultsAfterItsLastIteration) {
  const Json trials =
      trials_of("echo loss=1; read -r _ <&3; echo done > model; echo test=5; exit $1", "{code}",
                "max_iterations: 1\nspace: {code: {grid: [0, 4]}}");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "failed"));
  EXPECT_EQ(best["metrics"]["test"], 5);
  EXPECT_EQ(text_of(home_of(best) / "model"), "done\n");
}

TEST_F(Command, IsMeasuredByItself) {
  if (is_sanitized) GTEST_SKIP() << "a command's peak starts at its launcher's, which ASan swells";
  trials_of(R"(dd if=/dev/zero of=/dev/null bs="$1" count=1 2> /dev/null)", "{size}",
            "metric: peak_memory_bytes\nspace: {size: {grid: [200M, 1]}}");
  EXPECT_EQ(best["id"], 1);
  const auto peaks = each(Json::parse(last.out)["trials"], "/metrics/peak_memory_bytes");
  EXPECT_NEAR(peaks[0].get<double>() / (1 << 20), 205, 5);
  EXPECT_LT(peaks[1].get<double>() / (1 << 20), 5);
  EXPECT_GT(best["metrics"]["wall_s"], 0);
}

TEST_F(Command, ThatAlwaysFailsOrNeverPrintsTheMetricEndsTheRunEarlyAndSaysWhy) {
  const std::string many = "num_samples: 500\nspace: {x: {uniform: [0, 1]}}";
  EXPECT_LT(trials_of("echo loss=1; echo 'no such data' >&2; exit 3", "", many).size(), 100U);
  EXPECT_EQ(last.status, 1);
  EXPECT_EQ(best, nullptr);
  EXPECT_THAT(last.err, AllOf(HasSubstr("exited with status 3"), HasSubstr("no such data")));
  EXPECT_LT(trials_of("echo val_loss=$1; echo bye", "{x}", many, {"--quiet"}).size(), 100U);
  EXPECT_THAT(last.err, AllOf(HasSubstr("stopped early"), HasSubstr("It printed: val_loss"),
                              HasSubstr("bye")));
}

TEST_F(Command, ThatCannotStartSaysWhatToDo) {
  write_text(dir / "plain", "#!/bin/sh\n");
  write_text(dir / "windows", "#!/bin/sh\r\n");
  fs::permissions(dir / "windows", fs::perms::owner_all);
  for (const auto& [program, advice] :
       std::map<std::string, std::string>{{"plain", "write ./plain"},
                                          {"./plain", "chmod +x"},
                                          {"./windows", "CRLF"},
                                          {"no-such-program", "Install it"}}) {
    const Finished finished = tuned_run("failure_value: 9\ncommand: " + program);
    EXPECT_EQ(finished.status, 1);
    EXPECT_THAT(finished.err, HasSubstr(advice));
  }
}

TEST_F(Command, ThatHangsIsEndedAtTheTrialsTimeoutAndKeepsItsFiles) {
  const Json trials = trials_of("echo a > out; sleep 999", "",
                                "trial_timeout: 500ms\nfailure_value: 1\nrun_timeout: 1h");
  EXPECT_THAT(trials[0]["error"], HasSubstr("trial_timeout of 0.5 s"));
  EXPECT_EQ(text_of(home_of(trials[0]) / "out"), "a\n");
}

TEST_F(Command, RunsUnderEverySearcherAndTheSameNameContinues) {
  for (const std::string searcher :
       {"auto", "random", "grid", "sobol", "{tpe: {initial_trials: 2}}", "GP",
        "{cma-es: {population: 4}}"}) {
    const std::string search =
        "num_samples: 100\nspace: {a: {uniform_int: [1, 4]}, b: {choice: [x, y, z]}}\nsearcher: " +
        searcher;
    const auto params = each(trials_of("echo loss=$1", "{a}", search), "/params");
    EXPECT_EQ(std::set(params.begin(), params.end()).size(), params.size());
    EXPECT_EQ(params.size(), 12U) << searcher;
    EXPECT_THAT(last.err, HasSubstr("only 12 points"));
  }
  const std::string search = "name: a\nspace: {x: {uniform: [0, 1]}}";
  const Json first =
      trials_of("echo loss=1", "", search, {"--num-samples", "2", "--storage", "here"});
  const Json more =
      trials_of("echo loss=2", "now", search, {"--num-samples", "3", "--storage", "here"});
  EXPECT_THAT(each(more, "/metrics/loss"),
              ElementsAre(1, 1, 2, 2, 2));  // Two measure the best again.
  EXPECT_EQ(home_of(more[0]), fs::canonical(folder / "here/a/trials/000000"));
}

TEST_F(Command, RunsItsHookAndItsResultsCanBeShownAgain) {
  trials_of("echo loss=$1; echo $GIVEN > out", "{x}", R"(name: a
space: {x: {grid: [3, 1, 2]}}
env: {GIVEN: 007}
after_sync: [cp, '{trial_dir}/out', 'copy {x} {trial_state}'])");
  EXPECT_EQ(text_of(dir / "copy 2 completed"), "007\n");
  const fs::path results = dir / "tuned_results/a";
  const auto before = names_in(results);
  EXPECT_EQ(run({tuned_binary(), "results", results, "--json"}).out, last.out);
  EXPECT_THAT(run({tuned_binary(), "results", results.parent_path(), "--top", "2"}).out,
              ::testing::MatchesRegex("TRIAL +STATE +ITERATION +loss +x\n1 +completed +1 +1 +1\n2 "
                                      "[^\n]*\n2 of 3 trials in .*"));
  EXPECT_EQ(names_in(results), before);
  EXPECT_EQ(run({tuned_binary(), "results", dir}).status, 2);
}

TEST_F(Command, ADryRunShowsTheFilesAndTheCommandsThatARunThenHas) {
  const std::string search = "space: {x: {loguniform: [1e-5, 1]}}\nseed: 3\nnum_samples: 2";
  write_text(dir / "run.sh", "");
  const Finished dry = tuned_run("command: sh run.sh 'a {x}'\n" + search, {"--dry-run"});
  EXPECT_EQ(dry.status, 0);
  EXPECT_THAT(names_in(dir), ElementsAre("run.sh", "search.yaml"));
  for (const Json& trial : trials_of(R"(echo "$1"; echo loss=1)", "'a {x}'", search)) {
    EXPECT_THAT(dry.out, AllOf(HasSubstr("  run.sh (0 bytes)"),
                               HasSubstr("sh run.sh '" +
                                         lines_of(home_of(trial) / "stdout.log").at(0) + "'\n")));
  }
  const Finished bad = tuned_run("command: a\nnum_sample: 3", {"--dry-run"});
  EXPECT_EQ(bad.status, 2);
  EXPECT_THAT(bad.err, HasSubstr("search.yaml:2: "));
}

}  // namespace
}  // namespace tuned::testing
