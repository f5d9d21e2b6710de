#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using CommandCheckpoints = CommandTest;

/// Takes x, the folder, and `--resume` where there is a checkpoint.
constexpr const char* count_up = R"(
count=0
if [ "$3" = --resume ]; then count=$(cat "$2/count"); fi
[ "$count" = "$TUNED_START_ITERATION" ] || exit 9
while [ "$count" -lt 9 ]; do
  count=$((count + 1))
  echo "$count" > "$2/count"
  echo "loss=$1 count=$count"
  read -r _ <&3
done)";

TEST_F(CommandCheckpoints, EverySchedulerThatPausesGoesOnFromThem) {
  for (const std::string scheduler :
       {"{asha: {pause: yes}}", "hyperband", "{pbt: {interval: 3}}", "median"}) {
    const Json trials = trials_of(count_up, "{x} {checkpoint_dir}",
                                  "resume_args: --resume\nspace: {x: {uniform: [1, 2]}}\nsearcher: "
                                  "random\nseed: 1\nnum_samples: 9\nmax_iterations: 9\n"
                                  "checkpoint_every: 2\nmax_concurrent_trials: 2\nscheduler: " +
                                      scheduler);
    for (const Json& trial : trials) {
      EXPECT_NE(trial["state"], "failed") << trial["error"];
      EXPECT_EQ(column_of(trial, "/count"), column_of(trial, "/training_iteration")) << scheduler;
      EXPECT_EQ(text_of(trial["checkpoint"].get<std::string>() + "/count"),
                trial["iteration"].dump() + '\n');
    }
    EXPECT_EQ(best["iteration"], 9) << scheduler;
    EXPECT_THAT(each(trials, "/state"), ::testing::Contains("stopped")) << scheduler;
    EXPECT_EQ(std::ranges::max(each(trials, "/attempts")) > 1, scheduler != "median");
  }
}

TEST_F(CommandCheckpoints, OneCountsOnlyOnceItIsClosedAndItsLineIsPrinted) {
  trials_of(R"sh(
if [ "$2" != 0 ]; then echo "loss=0 from=$2 state=$(cat "$1/state")"; exit; fi
say() { echo loss=1; read -r _ <&3; }
echo 1 > "$1/state"; say
say
exec 4> "$1/state"; echo 3 >&4; say
exec 4>&-; echo 4 > "$1/state"; kill -9 $$)sh",
            "{checkpoint_dir} {start_iteration}", "max_failures: 1");
  EXPECT_EQ(best["attempts"], 2);
  EXPECT_EQ(best["metrics"]["from"], 1);
  EXPECT_EQ(best["metrics"]["state"], 1);
  EXPECT_THAT(text_of(home_of(best) / "error.txt"), HasSubstr("SIGKILL"));
}

TEST_F(CommandCheckpoints, BelongToTheCountThatWasSavedAlsoWhereItHasSeveralLines) {
  trials_of(R"sh(
say() { echo "epoch=$epoch loss=$1"; read -r _ <&3; }
epoch=0
if [ -e "$1/next" ]; then epoch=$(($(cat "$1/next") - 1)); say 5; epoch=$((epoch + 1)); fi
while [ "$epoch" -lt 4 ]; do
  say 9
  if [ "$epoch$2" = 20 ]; then exit 1; fi
  echo $((epoch + 1)) > "$1/next"
  say "$epoch"
  epoch=$((epoch + 1))
done)sh",
            "{checkpoint_dir} {start_iteration}", "iteration: epoch\nmax_failures: 1");
  EXPECT_EQ(best["attempts"], 2);
  EXPECT_THAT(column_of(best, "/loss"), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(column_of(best, "/training_iteration"), ElementsAre(1, 2, 3, 4));
  EXPECT_EQ(text_of(best["checkpoint"].get<std::string>() + "/next"), "4\n");
}

TEST_F(CommandCheckpoints, AResumedProgramThatGoesBackOrRepeatsItselfKeepsItsEpochsNumbers) {
  const std::string epochs = R"sh(
while [ $e -lt 4 ]; do e=$((e + 1)); echo $e > $1/e; echo "Epoch $e/4 loss: 0.$e"; read -r _ <&3
  [ $e$TUNED_START_ITERATION = 30 ] && exit 1; done; true)sh";
  for (const char* start :
       {"e=0", "e=$(cat $1/e || echo 0); [ $e = 3 ] && e=1",
        "e=$(cat $1/e || echo 0); [ $e = 3 ] && echo 'Epoch 3/4 loss: 0.3' && read -r _ <&3"}) {
    trials_of(start + epochs, "{checkpoint_dir}", "max_failures: 1");
    EXPECT_THAT(column_of(best, "/loss"), ElementsAre(0.1, 0.2, 0.3, 0.4)) << start;
    EXPECT_EQ(text_of(best["checkpoint"].get<std::string>() + "/e"), "4\n");
  }
}

TEST_F(CommandCheckpoints, LightningsLastOneKeepsItsNameAfterARestart) {
  trials_of(R"sh(if [ $2 = 0 ]; then echo 1 > $1/last.ckpt; echo loss=1; read -r _ <&3; exit 1; fi
echo 2 > $1/last-v1.ckpt; echo loss=0)sh",
            "{checkpoint_dir} {start_iteration}", "max_failures: 1");
  EXPECT_EQ(text_of(best["checkpoint"].get<std::string>() + "/last.ckpt"), "2\n");
}

TEST_F(CommandCheckpoints, WhatASuccessfulProgramSavesAtItsEndCounts) {
  trials_of(R"(echo loss=1; read -r _ <&3; echo model > "$1/final")", "{checkpoint_dir}", "");
  EXPECT_EQ(text_of(best["checkpoint"].get<std::string>() + "/final"), "model\n");
}

}  // namespace
}  // namespace tuned::testing
