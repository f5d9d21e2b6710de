// What a real program finds when it starts.
#include <fstream>
#include <thread>

#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

using Program = CommandTest;

TEST_F(Program, GetsARealWithItsPointEverywhere) {
  write_text(dir / "t", "{x} {n}\n");
  trials_of(R"(echo "$@" $TUNED_PARAM_x $TUNED_PARAM_n $(cat t params.json) > got; echo loss=1)",
            "--amp {extra} {args}", R"(templates: t
space:
  x: {uniform: [0.5, 1], step: 0.5}
  n: {uniform: [8, 16], step: 8}
  extra: {choice: [[--fast], []], when: {n: 16}}
try_first: {x: 1, n: 8})");
  EXPECT_EQ(text_of(home_of(best) / "got"),
            "--amp --n=8 --x=1.0 1.0 8 1.0 8 {\"n\":8.0,\"x\":1.0}\n");
}

TEST_F(Program, FindsWhatTheRelativePathsInItsVariablesLeadTo) {
  write_text(folder / "bin/tool", "#!/bin/sh\necho a=1");
  fs::permissions(folder / "bin/tool", fs::perms::owner_all);
  write_text(folder / "lib/b", "b=2\n");
  write_text(folder / "c", "c=3\n");
  write_text(dir / ".deps/d", "d=4\n");
  write_text(dir / "src/e", "e=5\n");
  write_text(dir / "run.sh", R"(set -e; tool; cat "${OWN#*:}/b" "$UP/c" "${MYPATH%:*}/d"
test "${MYPATH#*:}" = src; cat src/e; echo loss=1)");
  write_text(dir / "search.yaml", "command: UP=.. sh run.sh\nenv: {OWN: 'x:./../lib'}");
  last = run({tuned_binary(), "run", dir / "search.yaml", "--json"},
             {.env = {{"PATH", "../bin:/usr/bin:/bin"}, {"MYPATH", ".deps:src"}}});
  const Json found = Json::parse(last.out).at("best");
  ASSERT_FALSE(found.is_null()) << last.err;
  for (int value = 0; const char* name : {"a", "b", "c", "d", "e"})
    EXPECT_EQ(found.at("metrics").at(name), ++value);
}

TEST_F(Program, GetsWholeCopiesOfFilesThatChangeWhileTheyTravel) {
  write_text(dir / "small.log", "");
  write_text(dir / "large.log", std::string(8 << 20, 'x'));
  write_text(dir / "replaced", "whole");
  const std::jthread writer([this](const std::stop_token& stop) {
    std::ofstream small(dir / "small.log", std::ios::app);
    std::ofstream large(dir / "large.log", std::ios::app);
    for (int turn = 0; !stop.stop_requested(); ++turn) {
      small << 'x' << std::flush;
      large << 'x' << std::flush;
      write_text(dir / "draft", "whole");
      fs::rename(dir / "draft", dir / "replaced");
      write_text(dir / std::to_string(turn) / "passing", "");
      fs::remove_all(dir / std::to_string(turn - 3));
    }
  });
  for (int round = 0; round < 3; ++round) {
    trials_of(R"sh(test "$(cat replaced)" = whole && echo loss=$(cat *.log | tr -d x | wc -c))sh",
              "", "");
    ASSERT_FALSE(best.is_null()) << last.err;
    EXPECT_EQ(best["metrics"]["loss"], 0);
  }
}

TEST_F(Program, IsPlannedWithoutANumberOfTrialsWhereOnlyTimeLimitsThem) {
  const auto plan = [&](const std::string& keys) {
    return tuned_run("command: p {x}\n" + keys, {"--dry-run"}).out;
  };
  const std::string reals = "space: {x: {uniform: [0, 1]}}\n";
  EXPECT_THAT(plan(reals + "time_budget: 1m"), HasSubstr("Trials within the time_budget of 60 s"));
  EXPECT_THAT(plan(reals + "num_samples: -1\nmax_failures: -1"), HasSubstr("without a limit"));
  EXPECT_THAT(plan(reals + "time_budget: 1m\nnum_samples: 1"), HasSubstr("Up to 1 trial within"));
  EXPECT_THAT(plan("space: {x: {choice: [1, 2]}}\ntime_budget: 1m"), HasSubstr("Up to 2 trials"));
}

TEST_F(Program, RunsUntilTheBudgetIsUsedUpAndShowsNoTotal) {
  const std::string keys = "name: n\nspace: {x: {uniform: [0, 1]}}\ntime_budget: 300ms";
  for (int round = 0; round < 2; ++round) {
    trials_of("echo loss=$1", "{x}", keys);
    EXPECT_THAT(last.err, AllOf(Not(HasSubstr("10000000")), HasSubstr("is used up")));
  }
}

TEST_F(Program, IsToldOfGpusThatItsTrialsWillNotSee) {
  const auto errors = [&](const std::string& keys, const char* gpus, const char* flag) {
    write_text(dir / "search.yaml", "command: echo loss=1\n" + keys);
    return run({tuned_binary(), "run", dir / "search.yaml", flag}, {.env = {{"TUNED_GPUS", gpus}}})
        .err;
  };
  const auto has_the_key = HasSubstr("resources: {gpus: 1}");
  for (const char* flag : {"--dry-run", "--quiet"}) {
    EXPECT_THAT(errors("", "2", flag), AllOf(HasSubstr("note: "), has_the_key));
    EXPECT_THAT(errors("", "0", flag), Not(has_the_key));
    EXPECT_THAT(errors("resources: {gpus: 0}", "2", flag), Not(has_the_key));
    EXPECT_THAT(errors("env: {CUDA_VISIBLE_DEVICES: ''}", "2", flag), Not(has_the_key));
    EXPECT_THAT(errors("env: {CUDA_VISIBLE_DEVICES: 1}", "2", flag),
                AllOf(HasSubstr("would be dropped"), has_the_key));
  }
}

}  // namespace
}  // namespace tuned::testing
