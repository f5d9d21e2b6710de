// The timings of a busy machine, forced on a trial that is paused at iteration 2 and cloned.
#include <fmt/format.h>

#include <csignal>
#include <thread>

#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

class BusyMachine : public CommandTest {
 protected:
  /// `first_run` has the cases for the work before an epoch's save, in trial 0's first attempt.
  Process start(const std::string& first_run) {
    write_text(dir / "run.sh", fmt::format(R"sh(
echo $TUNED_START_ITERATION >> "$MARKS/starts_$TUNED_TRIAL_ID"
epoch=0
[ -e "$2/state" ] && read -r epoch < "$2/state"
[ $TUNED_TRIAL_ID = 0 ] && mkdir "$MARKS/first" 2>/dev/null && first=epoch
while [ $epoch -lt 4 ]; do
  epoch=$((epoch + 1))
  case $first$epoch in
    {}
    *) sleep 0.4;;
  esac
  echo $epoch > "$2/state"; echo $epoch >> history; echo "loss=$1"
done)sh",
                                           first_run));
    write_text(dir / "search.yaml",
               "command: sh run.sh {x} {checkpoint_dir}\nspace: {x: {grid: [1, 2]}}\n"
               "max_iterations: 4\nmax_concurrent_trials: 1\ncheckpoint_order: save_then_print\n"
               "scheduler: {pbt: {interval: 2, quantile: 0.5}}");
    return Process({tuned_binary(), "run", dir / "search.yaml", "--json"},
                   {.env = {{"MARKS", folder.path()}}, .cwd = folder.path()});
  }

  /// Keeps the search from answering the line that follows the marks `pid` and `held`.
  void hold_up(Process& search) {
    ASSERT_TRUE(
        eventually([&] { return fs::exists(folder / "pid") && text_of(folder / "pid") != ""; }));
    const fs::path status = fmt::format("/proc/{}/status", std::stoi(text_of(folder / "pid")));
    const auto is_halted = [&] { return text_of(status).find("(stopped)") != std::string::npos; };
    // The program stays halted at its line until the search has answered.
    search.signal(SIGSTOP);
    write_text(folder / "held", "");
    EXPECT_TRUE(eventually([&] {
      if (!is_halted()) return false;
      std::this_thread::sleep_for(std::chrono::seconds(1));  // Longer than an iteration.
      return is_halted();
    }));
    write_text(folder / "trained", "");
    search.signal(SIGCONT);
  }

  /// Gives the trials.
  static Json expect_whole_histories(Process& search) {
    EXPECT_EQ(search.wait(), 0) << search.err();
    Json trials = Json::parse(search.out()).at("trials");
    EXPECT_THAT(each(trials, "/cloned_from"), ElementsAre(Json(), Json(), 0));
    for (const std::size_t id : {0U, 2U})
      EXPECT_EQ(text_of(home_of(trials.at(id)) / "history"), "1\n2\n3\n4\n") << id;
    return trials;
  }
};

TEST_F(BusyMachine, AnIterationThatEndsDuringAHaltDoesNotCostTheOneBefore) {
  Process search = start(R"sh(
    epoch2) sleep 0.4; echo $$ > "$MARKS/pid"; until [ -e "$MARKS/held" ]; do sleep 0.01; done;;
    epoch3) until [ -e "$MARKS/trained" ]; do :; done;;)sh");
  hold_up(search);
  expect_whole_histories(search);
  EXPECT_EQ(text_of(folder / "starts_0"), "0\n2\n");
  EXPECT_EQ(text_of(folder / "starts_2"), "2\n");
}

TEST_F(BusyMachine, AProgramDoesNotRunOnWhileItsMetricsUnitIsAgreed) {
  Process search = start(R"sh(
    epoch1) echo $$ > "$MARKS/pid"; until [ -e "$MARKS/held" ]; do sleep 0.01; done;;)sh");
  hold_up(search);
  expect_whole_histories(search);
}

TEST_F(BusyMachine, APauseThatHasMissedItsStateDoesNotResumeWithLaterFiles) {
  // The worker sees lines 2 and 3 together, when the state of iteration 2 is gone.
  Process search = start(R"sh(
    epoch2) sleep 0.4; kill -STOP $PPID; until grep -q stopped /proc/$PPID/status; do :; done;;
    epoch3) ;;
    epoch4) kill -CONT $PPID; sleep 60;;)sh");
  const Json trials = expect_whole_histories(search);
  EXPECT_EQ(text_of(folder / "starts_0"), "0\n0\n");
  EXPECT_EQ(text_of(folder / "starts_2"), "0\n");
  EXPECT_THAT(trials.at(0)["error"].get<std::string>(), HasSubstr("too quickly to be paused"));
}

}  // namespace
}  // namespace tuned::testing
