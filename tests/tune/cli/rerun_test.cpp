#include "tests/tune/analysis/ranking_test.hpp"

namespace tuned::testing {
namespace {

class Rerun : public RankingTest {
 protected:
  Finished rerun(std::vector<std::string> words) {
    fs::create_directories(folder / "tmp");
    words.insert(words.begin(), {tuned_binary(), "rerun"});
    return run(words, {.env = {{"TMPDIR", folder / "tmp"}}, .cwd = folder.path()});
  }
};

TEST_F(Rerun, HasTheTrialsCommandTemplatesAndVariablesAndOverwritesNothing) {
  write_text(dir / "settings", "x is {x}\n");
  write_text(dir / "model", "mine");
  const std::string script = R"sh(
    echo "$* $TOKEN $TUNED_PARAM_x $TUNED_TRIAL_ID $(cat settings)" | tee model
    echo loss=$1
    read -r _ <&3)sh";
  trials_of(script, "{x} {more}",
            "name: a\ntemplates: settings\nenv: {TOKEN: a-secret}\n"
            "space: {x: {grid: [2e3, 1e3]}, more: {fixed: [-a, b c]}}");
  const Json command{"sh", "run.sh", "1e3", "-a", "b c"};
  EXPECT_EQ(Json::parse(last.out)["command"], command);
  EXPECT_EQ(Json::parse(results().out)["command"], command);
  const std::string record = text_of(home() / "experiment.db");
  EXPECT_EQ(record.find("a-secret"), std::string::npos);

  const Finished again = rerun({home()});
  EXPECT_EQ(again.status, 0) << again.err;
  EXPECT_EQ(again.out, "1e3 -a b c a-secret 1e3 1 x is 1e3\nloss=1e3\n");
  EXPECT_THAT(again.err, Not(HasSubstr("warning")));
  const std::size_t start = again.err.rfind(" are in ") + 8;
  EXPECT_THAT(names_in(again.err.substr(start, again.err.size() - start - 1)),
              ElementsAre("model"));
  EXPECT_THAT(rerun({home(), "0"}).out, HasSubstr("2e3 0 x is 2e3\n"));
  EXPECT_EQ(text_of(dir / "model"), "mine");
  EXPECT_EQ(text_of(dir / "settings"), "x is {x}\n");
  EXPECT_EQ(text_of(home() / "experiment.db"), record);
}

TEST_F(Rerun, RefusesAConfirmation) {
  search("echo loss=$1", "confirm: 2");
  const Finished refused = rerun({fs::directory_iterator(home() / "confirmation")->path()});
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("Rerun one in " + home().string() + '.'));
}

TEST_F(Rerun, FollowsAMovedProjectNamesAChangeAndGivesTheCommandsStatus) {
  trials_of("echo loss=$1; echo $2", "{x} {seed}", "name: a\nrepeats: 2\nspace: {x: 1}");
  fs::rename(dir, folder / "moved");
  dir = folder / "moved";
  EXPECT_EQ(rerun({home()}).out, "loss=1\n1\nloss=1\n2\n");
  EXPECT_TRUE(fs::is_empty(folder / "tmp"));
  write_text(dir / "run.sh", "exit 7");
  const Finished changed = rerun({home()});
  EXPECT_EQ(changed.status, 7);
  EXPECT_THAT(changed.err, HasSubstr("the file run.sh has changed"));
  EXPECT_THAT(rerun({home(), "5"}).err, HasSubstr("lacks trial 5"));
  fs::remove(dir / "search.yaml");
  EXPECT_THAT(rerun({home()}).err, HasSubstr("search.yaml is gone"));
}

}  // namespace
}  // namespace tuned::testing
