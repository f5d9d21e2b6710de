#include "tests/tune/program/command_test.hpp"

namespace tuned::testing {
namespace {

class PyTorch : public CommandTest, public ::testing::WithParamInterface<const char*> {};

TEST_P(PyTorch, TheBestValueItsEpochAndItsCheckpointAgreeWithTheScriptsOwnHistory) {
  fs::create_directories(dir);
  fs::copy(PROGRAMS "torch_classifier.py", dir / "train.py");
  write_text(dir / "search.yaml",
             std::string("command: /usr/bin/python3 train.py --lr {lr} --out {checkpoint_dir}\n"
                         "space: {lr: {loguniform: [1e-4, 0.03]}}\nmetric: val_loss\nmode: min\n"
                         "score: best\nnum_samples: 4\nmax_iterations: 6\nseed: 1\nscheduler: ") +
                 GetParam());
  Process search({tuned_binary(), "run", dir / "search.yaml", "--json"});
  // Each attempt imports PyTorch, which takes seconds on a busy machine.
  ASSERT_EQ(search.wait(10 * patience), 0) << search.err();
  const Json all = Json::parse(search.out());
  double lowest = INFINITY;
  for (const Json& trial : all["trials"]) {
    ASSERT_NE(trial["state"], "failed") << trial["error"];
    const Json history = Json::parse(text_of(home_of(trial) / "history.json"));
    const std::vector<Json> epochs = column_of(trial, "/training_iteration");
    const std::vector<Json> losses = column_of(trial, "/val_loss");
    ASSERT_EQ(epochs.back(), history.size());
    for (std::size_t row = 0; row < epochs.size(); ++row) {
      EXPECT_NEAR(losses[row].get<double>(),
                  history[epochs[row].get<std::size_t>() - 1].get<double>(), 1e-6);
      lowest = std::min(lowest, losses[row].get<double>());
    }
  }
  best = all["best"];
  EXPECT_EQ(best["metrics"]["val_loss"], lowest);
  const Json held = Json::parse(run({"/usr/bin/python3", dir / "train.py", "--evaluate",
                                     best["checkpoint"].get<std::string>() + "/last.pt"})
                                    .out);
  EXPECT_EQ(held["epoch"], best["iteration"]);
  EXPECT_NEAR(held["val_loss"].get<double>(), lowest, 1e-6);
  EXPECT_TRUE(fs::exists(home_of(best) / "best.pt"));
}

INSTANTIATE_TEST_SUITE_P(Under, PyTorch, ::testing::Values("asha", "{pbt: {interval: 2}}"));

}  // namespace
}  // namespace tuned::testing
