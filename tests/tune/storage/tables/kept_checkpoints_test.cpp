#include "tests/tune/experiment/run_test.hpp"
#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

/// Goes on from its checkpoint. The loss is least at iteration 3, and `top` is highest at 2 and 5.
/// It fails once after the iteration N for which there is a mark `failN`.
constexpr const char* six_iterations = R"sh(
  n=$(cat "$1/n" 2>/dev/null || echo 0)
  for row in 1:5:10 2:4:90 3:1:nan 4:2:30 5:3:80 6:6:20; do
    IFS=: read -r i loss top <<END
$row
END
    [ "$i" -gt "$n" ] || continue
    sleep 0.1; echo "$i" > "$1/n"; echo "loss=$loss top=$top"
    until [ -d "$MARKS/results/a/trials/000000/checkpoint_00000$i" ]; do sleep 0.02; done
    if rm "$MARKS/fail$i" 2>/dev/null; then exit 1; fi
  done)sh";

class KeptCheckpoints : public CommandTest {
 protected:
  /// The iterations that `--json` lists, which must be those in the trial's folder.
  std::vector<int> kept_with(const std::string& keys, std::vector<std::string> flags = {}) {
    flags.insert(flags.end(), {"--name", "a", "--storage", folder / "results"});
    const Json trial = trials_of(six_iterations, "{checkpoint_dir}",
                                 "checkpoint_order: save_then_print\n" + keys, flags)[0];
    std::vector<int> iterations;
    std::set<std::string> names;
    for (const Json& checkpoint : trial.at("checkpoints")) {
      const fs::path path = checkpoint.at("path").get<std::string>();
      iterations.push_back(checkpoint.at("iteration"));
      names.insert(path.filename());
      EXPECT_EQ(text_of(path / "n"), std::to_string(iterations.back()) + '\n');
    }
    EXPECT_EQ(names, names_in(home_of(trial), "checkpoint_"));
    return iterations;
  }
};

TEST_F(KeptCheckpoints, AreTheNewestAndTheScoredByDefault) {
  EXPECT_THAT(kept_with("score: best"), ElementsAre(3, 6));
}

TEST_F(KeptCheckpoints, ACountIncludesTheNewest) {
  EXPECT_THAT(kept_with("keep_checkpoints: 2"), ElementsAre(5, 6));
}

TEST_F(KeptCheckpoints, TheScoredOneStaysBeyondTheCount) {
  EXPECT_THAT(kept_with("keep_checkpoints: 2\nscore: best"), ElementsAre(3, 5, 6));
}

TEST_F(KeptCheckpoints, TheMetricOfTheSearchNeedsNoMode) {
  EXPECT_THAT(kept_with("keep_checkpoints: {count: 2, metric: loss}"), ElementsAre(3, 4, 6));
}

TEST_F(KeptCheckpoints, TheBestByAMetricSurviveARestartAndAContinuation) {
  const std::string keys = "max_failures: 1\nkeep_checkpoints: {count: 2, metric: top, mode: max}";
  for (const char* mark : {"fail2", "fail4"}) write_text(folder / mark, "");
  EXPECT_THAT(kept_with(keys), ElementsAre(2, 4));
  EXPECT_THAT(kept_with(keys, {"--retry-failed"}), ElementsAre(2, 5, 6));
}

TEST_F(KeptCheckpoints, AMetricThatIsNeverReportedIsNamedAndTheNewestStay) {
  EXPECT_THAT(kept_with("keep_checkpoints: {count: 2, metric: tpo, mode: max}"), ElementsAre(5, 6));
  EXPECT_THAT(last.err, HasSubstr("keep_checkpoints goes by \"tpo\", which trial 0 has not"));
}

TEST_F(KeptCheckpoints, TheMirrorKeepsThoseThatAPersonRemovesFromStorage) {
  const std::string keys = "keep_checkpoints: all\nupload: " + (folder / "mirror").string();
  write_text(folder / "fail4", "");
  EXPECT_THAT(kept_with(keys), ElementsAre(1, 2, 3, 4));
  fs::remove_all(folder / "results/a/trials/000000/checkpoint_000002");
  EXPECT_THAT(kept_with(keys, {"--retry-failed"}), ElementsAre(1, 3, 4, 5, 6));
  EXPECT_EQ(names_in(folder / "mirror/a/trials/000000", "checkpoint_").size(), 6U);
}

TEST_F(KeptCheckpoints, BadRulesAreRefused) {
  for (const auto& [rule, words] :
       std::map<std::string, std::string>{{"0", "`all`, or a whole number from 1 up"},
                                          {"best", "`all`, or a whole number from 1 up"},
                                          {"{count: 2, metric: top}", "needs a mode for \"top\""},
                                          {"{count: 2, mode: max}", "has a mode, but no metric"},
                                          {"{cuont: 2}", "Did you mean count?"}}) {
    const Finished refused = tuned_run("command: echo loss=1\nkeep_checkpoints: " + rule);
    EXPECT_EQ(refused.status, 2) << rule;
    EXPECT_THAT(refused.err, HasSubstr(words));
  }
}

using KeptCheckpointsOfAFunction = RunTest;

TEST_F(KeptCheckpointsOfAFunction, ThatStartsAgainAreOnlyItsNewOnes) {
  struct Forgetful {
    explicit Forgetful(Trial& trial) : attempt(trial.attempt()) {}
    tune::Metrics step() {
      if (++count == 4) throw std::runtime_error("once");
      return {{"loss", count}, {"done", attempt > 0 && count == 2}};
    }
    void save(const fs::path& to) const { write_text(to / "attempt", std::to_string(attempt)); }
    int attempt;
    int count = 0;
  };
  const tune::TrialResult trial =
      run(tune::trainable<Forgetful>(), {}, {.max_failures = 1, .keep_checkpoints = {.count = 5}})
          .best();
  EXPECT_THAT(names_in(trial.dir, "checkpoint_"),
              ElementsAre("checkpoint_000001", "checkpoint_000002"));
  EXPECT_EQ(text_of(trial.dir / "checkpoint_000001/attempt"), "1");
}

}  // namespace
}  // namespace tuned::testing
