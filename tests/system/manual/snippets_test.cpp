// Runs the manual's blocks that are no whole example, with what they leave to the reader.
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <tuned/tune.hpp>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/system/manual/blocks.hpp"
#include "tests/tune/checks.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

class Model {
 public:
  explicit Model(double rate) : rate_(rate) {}
  void read(const fs::path& file) { loss_ = std::stod(text_of(file)); }
  void write(const fs::path& file) const { write_text(file, std::to_string(loss_)); }
  void run_epoch(std::span<const float> data) { loss_ -= rate_ * data.front(); }
  [[nodiscard]] double loss() const { return loss_; }

 private:
  double rate_;
  double loss_ = 100;
};

struct Labeller {
  [[nodiscard]] std::string label() const { return name; }
  using Methods = tuned::Methods<&Labeller::label>;
  std::string name;
};

std::vector<float> load_pixels() { return {1, 2, 3}; }

#include "schedulers_1.inc"
#include "searchers_2.inc"
#include "tuning_4.inc"
#include "values_1.inc"

class Snippets : public ::testing::Test {
 protected:
  Snippets() { fs::current_path(folder.path()); }

  TemporaryFolder folder;
};

TEST_F(Snippets, TheFirstSearchFindsTheBottomOfTheBowl) {
  const Finished search = run({BOWL});
  ASSERT_EQ(search.status, 0) << search.err;
  EXPECT_NEAR(std::stod(search.out), 3, 0.5);
}

TEST_F(Snippets, TheExpressionsShapeTheSpace) {
  tune::Space space{{"solver", tune::choice({"sgd", "adam"})},
                    {"nesterov", tune::choice({true, false})},
                    {"block_x", tune::uniform_int(1, 64)},
                    {"block_y", tune::uniform_int(1, 64)}};
#include "tuning_3.inc"
  tune::AskTell search(space, {.num_samples = 40, .seed = 1});
  while (const auto trial = search.ask()) {
    const tune::Params& params = trial->params;
    EXPECT_EQ(params.contains("dampening"),
              params.get<std::string>("solver") == "sgd" && !params.get<bool>("nesterov"));
    const int threads = params.get<int>("block_x") * params.get<int>("block_y");
    EXPECT_TRUE(threads >= 32 && threads <= 1024) << threads;
  }
  EXPECT_EQ(search.trials().size(), 40U);
}

TEST_F(Snippets, TheSpaceStartsWithItsFirstTry) {
#include "tuning_2.inc"
  tune::AskTell search(space, {});
  EXPECT_EQ(search.ask().value().params.get<double>("share"), 0.5);
}

TEST_F(Snippets, TheSchedulerStopsAHopelessTrainableWhichHasSaved) {
  const Cluster cluster = connect();
  const tune::TrialResult trial =
      tune::run(cluster, tune::trainable(train, cluster.put(load_pixels())),
                {{"rate", tune::choice({2.0})}},
                {.num_samples = 1,
                 .scheduler = [](const tune::Setup&) { return std::make_unique<GiveUp>(); }})
          .trials()
          .at(0);
  EXPECT_EQ(trial.iteration, 5);
  EXPECT_EQ(trial.metrics.at("loss"), 90);
}

TEST_F(Snippets, TheSearcherClimbs) {
  tune::AskTell search({{"x", tune::uniform(0, 10)}},
                       {.num_samples = 100, .seed = 1, .searcher = [](const tune::Setup& setup) {
                          return std::make_unique<Climb>(setup);
                        }});
  while (const auto trial = search.ask()) {
    search.tell(trial->trial_id, std::abs(trial->params.get<double>("x") - 9));
  }
  EXPECT_NEAR(search.best().params.get<double>("x"), 9, 0.2);
}

TEST_F(Snippets, TheValuesTravel) {
  const Cluster cluster = connect();
#include "values_2.inc"
  EXPECT_EQ(here.size(), 3U);
  EXPECT_EQ(cluster.submit({}, total, pixels).get(), 6);
  const Sample sample{"one", load_pixels(), std::nullopt};
  EXPECT_EQ(cluster
                .submit(
                    {}, [](const Sample& sent) { return sent.pixels; }, sample)
                .get(),
            sample.pixels);
}

TEST_F(Snippets, TheUploadGoesToTheRemoteOfThatName) {
  write_text("rclone.conf", "[s3]\ntype = alias\nremote = " + folder.path().native() + '\n');
  ::setenv("RCLONE_CONFIG", (folder / "rclone.conf").c_str(), 1);
  const Cluster cluster = connect();
  const auto trainable = tune::trainable([](tune::Trial&) { return 1.0; });
  const tune::Space space{{"x", tune::grid({1})}};
#include "results_1.inc"
  EXPECT_TRUE(fs::exists("bucket/searches/mlp/report.html"));
}

TEST_F(Snippets, TheSearchFilesSpaceIsRead) {
  write_text("search.yaml", block("docs/search-file.md", "yaml", 1) +
                                "command: echo loss={rate} {share} {layers} {batch} {shift} {drop} "
                                "{solver} {skip} {fold} {data} {momentum}\nmetric: loss\n");
  const Finished dry = run({tuned_binary(), "run", "search.yaml", "--dry-run"});
  EXPECT_EQ(dry.status, 0) << dry.err;
  EXPECT_THAT(dry.out, ::testing::HasSubstr("echo loss=0.001 "));
}

TEST_F(Snippets, TheHookTakesItsInput) {
  write_text("hook.py", source_text("docs/examples/env_hook.py"));
  write_text("ada.json", "{\"A\": \"1\"}");
  write_text("input", block("docs/environment.md", "json", 1));
  EXPECT_EQ(run({"sh", "-c", "python3 hook.py <input"}).out, "{\"A\": \"1\"}\n");
}

TEST_F(Snippets, TheAcknowledgedLineMakesACheckpoint) {
  write_text("run.sh", "for state in 1 2; do loss=$state\n" + block("docs/programs.md", "bash", 1) +
                           "done\n");
  write_text("search.yaml",
             "{command: 'sh run.sh {checkpoint_dir}', metric: loss, num_samples: 1}");
  const Finished search = run({tuned_binary(), "run", "search.yaml", "--name", "a"});
  ASSERT_EQ(search.status, 0) << search.err;
  EXPECT_EQ(text_of("tuned_results/a/trials/000000/checkpoint_000002/state"), "2\n");
}

}  // namespace
}  // namespace tuned::testing
