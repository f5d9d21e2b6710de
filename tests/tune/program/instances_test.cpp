#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

class Instances : public CommandTest {
 protected:
  void SetUp() override {
    for (const char* size : {"1", "2", "30", "400"}) write_text(dir / "in" / size, size);
  }
};

TEST_F(Instances, EveryTrialRunsThemInOneOrderAndReportsTheMeanSoFar) {
  trials_of(R"sh(echo "$1 $2" >> "$MARKS/$3"; echo loss=9999; echo "loss=$(cat "$1")")sh",
            "{instance} {seed} {trial_id}", "instances: in/*\nrepeats: 2\nnum_samples: 2");
  const auto order = lines_of(folder / "0");
  EXPECT_EQ(order, lines_of(folder / "1"));
  EXPECT_EQ(std::set(order.begin(), order.end()).size(), 8U);
  std::vector<Json> means;
  for (double sum = 0; const std::string& line : order) {
    sum += std::stod(line.substr(3));
    means.emplace_back(sum / static_cast<double>(means.size() + 1));
  }
  EXPECT_EQ(column_of(best, "/loss"), means);
}

TEST_F(Instances, ATrialThatIsStoppedAfterAnEasyOneIsNeverBestAndOneThatPausesKeepsItsMean) {
  const Json trials = trials_of(
      R"(if [ -e "$MARKS/$1" ]; then echo loss=100; else echo "loss=$1"; fi; touch "$MARKS/$1")",
      "{x}", "instances: in/*\nspace: {x: {grid: [4, 8, 12]}}\nscheduler: {asha: {pause: true}}");
  EXPECT_THAT(each(trials, "/metrics/loss"), ElementsAre(76, 8, 12));
  EXPECT_EQ(best["id"], 0);
  EXPECT_GT(best["attempts"], 1);
  EXPECT_EQ(Json::parse(text_of(home_of(best) / "../../best.json"))["id"], 0);
}

TEST_F(Instances, GivingUpACrashOrACutOffNeverWinsOnTime) {
  const char* const solver =
      R"(case $1 in gives_up) exit 0;; crashes) kill -SEGV $$;; hangs) sleep 999;; esac; exit 20)";
  const std::string search =
      "instances: in/1\nmetric: wall_s\nsuccess_exit_codes: [10, 20]\nrun_timeout: 1s\n"
      "space: {way: {grid: [gives_up, crashes, hangs, solves]}}\n";
  EXPECT_THAT(each(trials_of(solver, "{way} {instance}", search), "/error"),
              ElementsAre(HasSubstr("status 0"), HasSubstr("SIGSEGV"),
                          AllOf(HasSubstr("run_timeout"), HasSubstr("in/1")), ""));
  const Json trials = trials_of(solver, "{way} {instance}", search + "failure_value: 10");
  EXPECT_THAT(each(trials, "/metrics/wall_s"), ElementsAre(10, 10, 10, ::testing::Lt(1)));
  EXPECT_THAT(each(trials, "/metrics/failed_runs"), ElementsAre(1, 1, 1, 0));
  EXPECT_EQ(best["id"], 3);
}

TEST_F(Instances, OthersAreAnotherExperiment) {
  trials_of("echo loss=1", "{instance}", "instances: in/*\nname: a");
  const Finished other = tuned_run("command: sh run.sh {instance}\ninstances: in/1\nname: a");
  EXPECT_EQ(other.status, 2);
  EXPECT_THAT(other.err, HasSubstr("its instances or repeats are not the same"));
}

}  // namespace
}  // namespace tuned::testing
