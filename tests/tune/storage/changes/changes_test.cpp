// `tuned run` continues an experiment after something has changed.
#include <csignal>
#include <fstream>

#include "runtime/base/files/seal.hpp"
#include "runtime/store/files/file_times.hpp"
#include "tests/support/eventually.hpp"
#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

using ::testing::IsEmpty;

const std::string plain = "echo loss=$1";
const std::string shifted = "echo loss=10$1";
/// Waits at an epoch while there is a mark such as hold-2.3, for x and the epoch.
const std::string epochs = R"sh(
  epoch=$(cat "$2/epoch" 2>/dev/null || echo 0)
  while [ $epoch -lt 4 ]; do
    epoch=$((epoch + 1))
    echo "$1.$epoch" >> "$MARKS/epochs"
    while [ -e "$MARKS/hold-$1.$epoch" ]; do sleep 0.01; done
    echo $epoch > "$2/epoch"
    echo "loss=$((${SHIFT:-0} + 9 - epoch)).$1"
    read -r _ <&3
  done)sh";

class Changed : public RankingTest {
 protected:
  /// Runs the search file as it is, and kills the run once it has reached `step`.
  void kill_at(const std::string& step) {
    fs::remove(folder / "epochs");
    write_text(folder / ("hold-" + step), "");
    Process program({tuned_binary(), "run", dir / "search.yaml"},
                    {.env = {{"MARKS", folder.path()}, {"TMPDIR", folder.path()}}});
    EXPECT_TRUE(eventually([&] { return std::ranges::count(steps(), step) > 0; })) << program.err();
    program.signal(SIGKILL);
    program.wait();
    fs::remove(folder / ("hold-" + step));
    fs::remove(folder / "epochs");
  }

  void edit(const std::string& from, const std::string& to) const {
    std::string text = text_of(dir / "search.yaml");
    write_text(dir / "search.yaml", text.replace(text.find(from), from.size(), to));
  }

  /// Trial 0 completes, and trial 1 is left with a checkpoint of its second epoch.
  void leave_unfinished() {
    domain = "{grid: [1, 2]}";
    search(epochs);
    fs::remove_all(home());
    kill_at("2.3");
  }

  [[nodiscard]] std::vector<std::string> steps() const { return lines_of(folder / "epochs"); }
};

TEST_F(Changed, WhereTheBestRepeatsItsValueTheEarlierResultsStand) {
  search(plain);
  const Json trials = search(plain + " # Tidied.");
  EXPECT_THAT(runs(), ElementsAre("1"));
  EXPECT_THAT(last.err, AllOf(HasSubstr("the file run.sh has changed"), HasSubstr("stand"),
                              HasSubstr("were not measured again"), HasSubstr("another name")));
  EXPECT_THAT(each(trials, "/ranked"), Each(true));
  EXPECT_EQ(trials.at(3)["rerun_of"], 0);
  expect_best(0);
  search(plain + " # Tidied.");
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(Changed, OtherwiseOnlyNewTrialsAreRankedUntilTheEarlierOnesAreAccepted) {
  search(plain);
  search(shifted);
  EXPECT_THAT(runs(), ElementsAre("1", "1"));
  for (const std::string& said : {last.err, results().err}) {
    EXPECT_THAT(said, AllOf(HasSubstr("2 of 5 trials are ranked"), HasSubstr("--accept-earlier")));
  }
  expect_best(3);
  search(shifted, "num_samples: 2");
  EXPECT_THAT(runs(), ElementsAre("1", "2", "3"));
  expect_best(3);

  search(shifted, "", {"--accept-earlier"});
  EXPECT_THAT(runs(), IsEmpty());
  expect_best(0);
  EXPECT_THAT(text_of(home() / "report.html"), HasSubstr("\"unranked\":0"));
  search(shifted);
  expect_best(0);
}

TEST_F(Changed, UndoingItRanksTheFirstTrialsAgainWithNoRun) {
  search(plain);
  search(shifted);
  EXPECT_THAT(each(search(plain), "/ranked"), ElementsAre(true, true, true, false, false));
  EXPECT_THAT(runs(), IsEmpty());
  expect_best(0);
}

TEST_F(Changed, AVariableCountsAndItsValueIsNotStored) {
  search(plain, "env: {TOKEN: first-secret}");
  for (const char* env : {"{TOKEN: second-secret}", "{TOKEN: second-secret, MORE: 1}", "{}"}) {
    search(plain, std::string("env: ") + env);
    EXPECT_THAT(runs(), ElementsAre("1")) << env;
    EXPECT_THAT(last.err, AllOf(HasSubstr("the variable "), Not(HasSubstr("secret"))));
  }
  EXPECT_EQ(text_of(home() / "experiment.db").find("-secret"), std::string::npos);
}

TEST_F(Changed, HowOutputIsReadCounts) {
  const std::string script = "echo took $1 or 10$1";
  search(script, R"(parse: {loss: 'took (\d+)'})");
  search(script, R"(parse: {loss: 'or (\d+)'})");
  EXPECT_THAT(last.err, HasSubstr("parse has changed"));
  EXPECT_EQ(best["metrics"]["loss"], 101);
}

TEST_F(Changed, AScriptThatIsUsedWhereItIsCounts) {
  const std::string file = "name: a\nspace: {x: 1}\ncommand: sh ../outside.sh {x}";
  write_text(folder / "outside.sh", plain);
  tuned_run(file);
  write_text(folder / "outside.sh", shifted);
  EXPECT_EQ(Json::parse(tuned_run(file, {"--json"}).out)["best"]["metrics"]["loss"], 101);
}

TEST_F(Changed, SoDoesWhatThatScriptTakesFromItsFolder) {
  const std::string file = "name: a\nspace: {x: 1}\ncommand: sh ../src/main.sh {x}";
  write_text(folder / "src/main.sh", R"(. "${0%/*}/lib.sh")");
  write_text(folder / "src/lib.sh", plain);
  tuned_run(file);
  write_text(folder / "src/lib.sh", shifted);
  EXPECT_EQ(Json::parse(tuned_run(file, {"--json"}).out)["best"]["metrics"]["loss"], 101);
}

TEST_F(Changed, ANewFileALogOrAnotherKeyIsNoChangeButDataThatGrowsIs) {
  const std::string script = plain + "; wc -l requests.log data.csv > /dev/null";
  const auto grow = [this](const char* name) { std::ofstream(dir / name, std::ios::app) << "1\n"; };
  const auto logs = {"nohup.out", "slurm-1.out", "train.log", "logs/a.err"};
  write_text(dir / "logs/a.err", "");
  std::ranges::for_each(logs, grow);
  for (const char* data : {"data.csv", "requests.log"}) grow(data);
  search(script);
  std::ranges::for_each(logs, grow);
  grow("notes.txt");
  search(script, "max_failures: 2\ntrial_timeout: 1h");
  EXPECT_THAT(runs(), IsEmpty()) << last.err;
  for (int round = 0; round < 2; ++round) {
    run({"sh", "-c", R"("$0" run search.yaml >> said.txt)", tuned_binary()}, {.cwd = dir});
  }
  EXPECT_EQ(Json::parse(results().out)["trials"].size(), 3U);
  for (const char* data : {"data.csv", "requests.log"}) {
    grow(data);
    search(script);
    EXPECT_THAT(runs(), ElementsAre("1")) << data;
  }
}

class ChangedOutside : public Changed {
 protected:
  /// Whether a run of that search has found a change.
  bool notices(const std::string& keys) {
    last = tuned_run("name: a\nmetric: loss\n" + keys);
    EXPECT_EQ(last.status, 0) << last.err;
    return last.err.find("after a change") != std::string::npos;
  }

  /// For a new experiment, to which `file` is an input.
  void expect_only_an_edit_counts(const std::string& keys, const std::string& file) {
    fs::remove_all(home());
    write_text(dir / "run.sh", "echo loss=1");
    write_text(folder / file, "1");
    notices(keys);
    write_text(folder / file, "1");
    EXPECT_FALSE(notices(keys)) << keys << last.err;
    write_text(folder / file, "2");
    EXPECT_TRUE(notices(keys)) << keys;
    EXPECT_THAT(last.err, HasSubstr(file + " has changed")) << keys;
  }
};

TEST_F(ChangedOutside, ModulesAndLibrariesOnASearchPathCount) {
  expect_only_an_edit_counts("command: PYTHONPATH=../lib sh run.sh", "lib/m.py");
  expect_only_an_edit_counts("command: sh run.sh\nenv: {PYTHONPATH: '/no:..'}", "lib/nets/m.py");
  expect_only_an_edit_counts("command: sh run.sh -I ../lib", "lib/M.pm");
  expect_only_an_edit_counts("command: sh run.sh -I../lib", "lib/M.pm");
  expect_only_an_edit_counts("command: LD_LIBRARY_PATH=../lib sh run.sh", "lib/libm2.so.1");
  expect_only_an_edit_counts("command: PATH=../bin:/usr/bin sh run.sh", "bin/step.sh");
}

TEST_F(ChangedOutside, SoDoesAFileThatTheCommandOrAVariableNames) {
  for (const char* keys :
       {"../common/base.yaml", "--config=../common/base.yaml", "--log ../common/base.yaml",
        "--config-dir ../common", "\nenv: {SETTINGS: ../common/base.yaml}",
        "../common/{x}.yaml\nspace: {x: {choice: [base]}}",
        "{x}\nspace: {x: {choice: [../common/base.yaml]}}"}) {
    expect_only_an_edit_counts(std::string("command: sh run.sh ") + keys, "common/base.yaml");
  }
  expect_only_an_edit_counts("command: sh run.sh --table ../common/a.csv", "common/a.csv");
}

TEST_F(ChangedOutside, SoDoesAnInstance) {
  expect_only_an_edit_counts("command: sh run.sh {instance}\ninstances: ../in/*\nconfirm: 0",
                             "in/a.cnf");
}

TEST_F(ChangedOutside, WhatTrialsWriteThereDoesNot) {
  write_text(dir / "run.sh", R"(for to in "$1" "$2" "$3" "$5"; do echo $$ >> "$to"; done
echo loss=1)");
  const std::string keys = "command: sh run.sh ../a.log ../a.csv ../scores.json --out ../a.yaml\n";
  for (const char* samples : {"1", "2", "3", "3"}) {
    EXPECT_FALSE(notices(keys + "num_samples: " + samples)) << last.err;
    for (const char* by_hand : {"a.log", "a.yaml"}) write_text(folder / by_hand, samples);
  }
  fs::remove(folder / "a.csv");
  EXPECT_FALSE(notices(keys + "num_samples: 3")) << last.err;
}

TEST_F(ChangedOutside, SettingsThatAreEditedDuringARunCount) {
  write_text(dir / "run.sh", R"(echo 2 > "$1"; echo loss=1)");
  write_text(folder / "base.json", "1");
  notices("command: sh run.sh ../base.json");
  EXPECT_TRUE(notices("command: sh run.sh ../base.json"));
}

TEST_F(ChangedOutside, AnEnvironmentIsNotReadAndOfLargeDataOnlyTheSize) {
  const std::string keys = "command: PYTHONPATH=..:../venv/lib sh run.sh ../data.bin";
  write_text(dir / "run.sh", "echo loss=1");
  write_text(folder / "venv/pyvenv.cfg", "");
  write_text(folder / "venv/lib/m.py", "1");
  write_text(folder / "data.bin", "");
  fs::resize_file(folder / "data.bin", 1ULL << 40U);
  notices(keys);
  write_text(folder / "venv/lib/m.py", "2");
  EXPECT_FALSE(notices(keys)) << last.err;
  fs::resize_file(folder / "data.bin", 1ULL << 39U);
  EXPECT_TRUE(notices(keys));
}

TEST_F(Changed, ATouchIsNoChange) {
  search(plain);
  fs::last_write_time(dir / "run.sh", fs::last_write_time(dir / "run.sh") - std::chrono::hours(1));
  fs::remove(folder / "runs");
  EXPECT_EQ(tuned_run(text_of(dir / "search.yaml")).status, 0);
  EXPECT_THAT(runs(), IsEmpty());
}

TEST_F(Changed, EachTrialSeesTheTimesOfShippedFiles) {
  const auto now = fs::file_time_type::clock::now();
  // Equal bytes, so the node's cache has one file for all. The last two lie in the node's future.
  const std::map<std::string, int> hours{{"a", -1}, {"b", -2}, {"c", -2}, {"d", 2}, {"e", 1}};
  for (const auto& [name, offset] : hours) {
    write_text(dir / name, "1");
    fs::last_write_time(dir / name, now + std::chrono::hours(offset));
  }
  const std::string own = run({"stat", "-c", "%.9Y", dir / "a", dir / "b", dir / "c"}).out;
  const Json trials = search(R"sh(stat -c %.9Y a b c > times
[ d -nt e ] && [ e -nt a ] && [ times -nt d ] && echo 2 > a && rm d && echo loss=1)sh");
  EXPECT_THAT(each(trials, "/state"), ElementsAre("completed", "completed", "completed"));
  for (const Json& trial : trials) EXPECT_EQ(text_of(home_of(trial) / "times"), own);
}

TEST(FitTimes, FilesKeepTheirOrderAroundALargeOnesSeal) {
  constexpr std::int64_t then = 1'790'000'000'000'000'000;
  std::vector<runtime::FileTime> files{
      {then + 1}, {then + 2, true}, {then + 3}, {then + 4, true}, {then + 5}};
  runtime::fit_times(files, 2 * then);
  for (std::size_t at = 1; at < files.size(); ++at)
    EXPECT_LT(files[at - 1].written_ns, files[at].written_ns) << at;
  EXPECT_EQ(files[1].written_ns, runtime::store::sealed_ns(then + 2));
  EXPECT_EQ(files[3].written_ns, runtime::store::sealed_ns(then + 4));
  EXPECT_EQ(files[4].written_ns, then + 5);
}

TEST_F(Changed, ASecondRunEstimatesTheNoise) {
  const std::string noisy = "\nrun=$(wc -l < \"$MARKS/runs\"); echo loss=$1.$((run * 2))";
  search("echo loss=$1.1");
  EXPECT_THAT(each(search(noisy), "/ranked"), Each(true));
  EXPECT_THAT(runs(), ElementsAre("1", "1"));
  search("set -- 10$1" + noisy);
  EXPECT_EQ(best["metrics"]["loss"], 101.2);
}

TEST_F(Changed, FailedTrialsRunAgainAndTheirOldFilesAreSetAside) {
  search("[ $1 != 1 ] || { echo old > left; exit 3; }\n" + plain);
  const Json trials = search(plain);
  EXPECT_THAT(runs(), ElementsAre("2", "1"));
  EXPECT_THAT(each(trials, "/state"), Each("completed"));
  expect_best(0);
  EXPECT_FALSE(fs::exists(home_of(best) / "left"));
  EXPECT_EQ(text_of(home() / "earlier/000000/left"), "old\n");
}

TEST_F(Changed, SoDoThoseThatDivergedOrWereScoredByTheFailureValue) {
  search("case $1 in 1) exit 3;; 2) echo loss=nan;; 3) echo loss=3;; esac", "failure_value: 99");
  search(plain, "failure_value: 99");
  EXPECT_THAT(runs(), ElementsAre("3", "1", "2"));
  expect_best(0);
}

TEST_F(Changed, WithNoChangeFailedTrialsRunAgainOnlyWhenAskedAndThenOnce) {
  const std::string script = "[ $1 = 3 ] || [ -e \"$MARKS/mended-$1\" ] || exit 3\n" + plain;
  search(script);
  write_text(folder / "mended-1", "");
  search(script);
  EXPECT_THAT(runs(), IsEmpty());
  EXPECT_THAT(each(search(script, "", {"--retry-failed"}), "/state"),
              ElementsAre("completed", "failed", "completed"));
  EXPECT_THAT(runs(), ElementsAre("1", "2"));
  expect_best(0);
}

TEST_F(Changed, MoreIterationsGoOnFromTheBestTrialsCheckpoint) {
  search(epochs, "max_iterations: 2");
  const std::string log = text_of(home_of(best) / "stdout.log");
  fs::remove(folder / "epochs");
  const Json trials = search(epochs, "max_iterations: 4");
  EXPECT_THAT(steps(), ElementsAre("1.3", "1.4"));
  expect_best(3);
  EXPECT_EQ(best["cloned_from"], 0);
  EXPECT_THAT(column_of(best, "/loss"), ElementsAre(8.1, 7.1, 6.1, 5.1));
  EXPECT_EQ(text_of(home_of(trials[0]) / "stdout.log"), log);
  EXPECT_EQ(text_of(home_of(trials[0]) / "checkpoint_000002/epoch"), "2\n");

  search(epochs, "max_iterations: 9");  // The program has no more.
  EXPECT_THAT(last.err, HasSubstr("stand"));
  EXPECT_EQ(best["metrics"]["loss"], 5.1);
}

TEST_F(Changed, FewerIterationsOrNoCheckpointStartItAfresh) {
  search(epochs, "max_iterations: 3");
  search(epochs, "max_iterations: 1");
  EXPECT_EQ(best["metrics"]["loss"], 8.1);
  fs::remove_all(best["checkpoint"].get<std::string>());
  fs::remove(folder / "epochs");
  search(epochs, "max_iterations: 2");
  EXPECT_EQ(steps().at(0), "1.1");
  EXPECT_EQ(best["metrics"]["loss"], 7.1);
}

TEST_F(Changed, AKillWhileTheBestIsMeasuredAgainLeavesNoWrongBest) {
  search(epochs, "env: {SHIFT: 0}");
  edit("SHIFT: 0", "SHIFT: 100");
  kill_at("1.3");
  EXPECT_EQ(results().status, 1);
  EXPECT_THAT(results().err, HasSubstr("--accept-earlier"));
  EXPECT_EQ(text_of(home() / "best.json"), "null\n");
  EXPECT_EQ(search(epochs, "env: {SHIFT: 100}").size(), 5U);
  EXPECT_EQ(steps().front(), "1.3");
  expect_best(3);
}

TEST_F(Changed, AnUnfinishedTrialKeepsItsCheckpointWhereTheEarlierResultsStand) {
  leave_unfinished();
  search(epochs, "env: {SHIFT: 0}");
  EXPECT_THAT(steps(), ElementsAre("1.1", "1.2", "1.3", "1.4", "2.3", "2.4"));
}

TEST_F(Changed, AndStartsAfreshWhereTheyDoNot) {
  leave_unfinished();
  const Json trials = search(epochs, "env: {SHIFT: 100}");
  EXPECT_THAT(column_of(trials[1], "/loss"), ElementsAre(108.2, 107.2, 106.2, 105.2));
  EXPECT_EQ(text_of(home() / "earlier/000001/checkpoint_000002/epoch"), "2\n");
}

TEST_F(Changed, EarlierRungsAndAnEarlierTargetDoNotJudgeNewTrials) {
  domain = "{grid: [3, 2, 1]}";
  const std::string keys = "scheduler: asha\nstop: {target: 5.25}\n";
  EXPECT_EQ(search(epochs, keys).size(), 2U);
  const Json trials = search(epochs, keys + "env: {SHIFT: 100}");
  EXPECT_EQ(trials.back()["state"], "completed");
  EXPECT_EQ(best["metrics"]["loss"], 105.1);
}

TEST_F(Changed, SpareSamplesOfAFiniteSpaceGoToThePointsThatAreNotRanked) {
  domain = "{choice: [1, 2, 3]}";
  search(plain, "num_samples: 10");
  for (const auto& expected : {std::vector<std::string>{"1", "1", "2", "3"}, {}}) {
    search("echo loss=$((100 - $1))", "num_samples: 10");
    EXPECT_EQ(runs(), expected);
    EXPECT_EQ(best["params"]["x"], 3);
  }
}

TEST_F(Changed, PopulationBasedTrainingAndHyperBandGoOn) {
  domain = "{uniform_int: [1, 9]}";
  for (const char* scheduler : {"{pbt: {interval: 2}}", "hyperband"}) {
    fs::remove_all(home());
    const std::string keys = std::string("max_iterations: 4\nscheduler: ") + scheduler;
    search(epochs, keys + "\nnum_samples: 3");
    search(epochs, keys + "\nnum_samples: 5\nenv: {SHIFT: 100}");
    ASSERT_EQ(last.status, 0) << last.err;
    EXPECT_EQ(best["iteration"], 4);
    EXPECT_GT(best["metrics"]["loss"], 100);
  }
}

TEST_F(Changed, AnUploadGetsTheTrialsThatRanAgain) {
  const std::string keys = "upload: " + (folder / "mirror").native();
  search("[ $1 != 1 ] || exit 3\n" + plain, keys);
  search(plain, keys);
  expect_best(0);
  EXPECT_EQ(Json::parse(text_of(folder / "mirror/a/best.json"))["id"], 0);
  EXPECT_THAT(text_of(folder / "mirror/a/trials/000000/stdout.log"), HasSubstr("loss=1"));
}

TEST_F(Changed, TheMetricMayChangeOnlyWhileNoTrialHasAResult) {
  const std::string script = "echo accuracy=$1";
  EXPECT_THAT(each(search(script), "/state"), Each("failed"));
  EXPECT_THAT(each(search(script, "metric: accuracy\nmode: max"), "/state"), Each("completed"));
  expect_best(2);
  edit("mode: max", "mode: min");
  const Finished refused = run({tuned_binary(), "run", dir / "search.yaml"});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("its mode was max"));
}

TEST_F(Changed, ALongerTimeoutRunsAgainOnlyTheTrialsThatFailed) {
  const std::string slow = R"([ $1 != 1 -o -e "$MARKS/quick" ] || sleep 999; echo loss=$1)";
  for (const std::string key :
       {"trial_timeout: ", "run_timeout: ", "failure_value: 9\nrun_timeout: "}) {
    fs::remove_all(home());
    fs::remove(folder / "quick");
    search(slow, key + "1s");
    ASSERT_NE(best["metrics"]["loss"], 1) << key;
    write_text(folder / "quick", "");
    const Json trials = search(slow, key + "1h");
    EXPECT_THAT(runs(), ElementsAre("1")) << key;
    EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(1, 2, 3)) << key;
    expect_best(0);
  }
}

TEST_F(Changed, AnotherFailureValueRunsAgainEachTrialWithAFailedRun) {
  const std::string fails_once = "[ $1.$TUNED_SEED != 1.2 ] && echo loss=$1";
  search(fails_once, "confirm: 0\nrepeats: 2\nfailure_value: 9");
  const Json trials = search(fails_once, "confirm: 0\nrepeats: 2\nfailure_value: 2");
  EXPECT_THAT(runs(), ElementsAre("1", "1"));
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(1.5, 2, 3));
  search(fails_once, "confirm: 0\nrepeats: 2\nfailure_value: 2");
  EXPECT_THAT(runs(), IsEmpty());
  search(fails_once, "confirm: 0\nrepeats: 2\nfailure_value: 2\nrun_timeout: 1h");
  EXPECT_THAT(last.err, HasSubstr("run_timeout is shorter"));
}

}  // namespace
}  // namespace tuned::testing
