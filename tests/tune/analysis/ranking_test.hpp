#pragma once

#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {

using ::testing::Not;

/// A named search whose script gets x, and notes each of its runs.
class RankingTest : public CommandTest {
 protected:
  Json search(const std::string& script, const std::string& keys = {},
              std::vector<std::string> flags = {}) {
    fs::remove(folder / "runs");
    return trials_of("echo \"$1\" >> \"$MARKS/runs\"\n" + script, "{x} {checkpoint_dir}",
                     "name: a\nmax_concurrent_trials: 1\nspace: {x: " + domain + "}\n" + keys,
                     std::move(flags));
  }

  /// The x of each run of the last search.
  [[nodiscard]] std::vector<std::string> runs() const { return lines_of(folder / "runs"); }
  [[nodiscard]] fs::path home() const { return dir / "tuned_results/a"; }

  [[nodiscard]] Finished results() const {
    return run({tuned_binary(), "results", home(), "--json"});
  }

  /// Checks that `tuned run`, its progress, `tuned results` and best.json all name that trial.
  void expect_best(int id) const {
    ASSERT_EQ(last.status, 0) << last.err;
    EXPECT_EQ(best["id"], id) << last.err;
    EXPECT_THAT(last.err, HasSubstr("best: trial " + std::to_string(id) + " "));
    EXPECT_EQ(Json::parse(results().out)["best"], best);
    EXPECT_EQ(Json::parse(text_of(home() / "best.json"))["id"], id);
  }

  std::string domain = "{grid: [1, 2, 3]}";
};

}  // namespace tuned::testing
