// The programs that tests/system/package has built, with the head, each node and the program on
// hosts of their own.
#include "tests/system/hosts/on_hosts.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::HasSubstr;

class StoryOnHosts : public OnHosts {
 protected:
  /// Starts the nodes `open` and `closed`.
  void start_daemons(const DaemonOptions& open, const DaemonOptions& closed) {
    desk_ = &network().add("desk");
    // Hosts count their processes alike, and the stories take equal ids for the same process.
    desk_->as_root("echo 20000 > /proc/sys/kernel/ns_last_pid");
    closed_ = &network().add_closed("closed");
    cluster_.emplace(*desk_, network().add("head"));
    cluster_->add_node(network().add("open"), open);
    cluster_->add_node(*closed_, closed);
    cluster_->add_user("alice");
  }

  /// For a story that would fit on one node.
  void start_with_cpus_only_where_closed() { start_daemons({.cpus = 0}, {.cpus = 2}); }

  std::string install(const std::string& file) { return desk_->install(STORIES + file); }

  Process& start(std::vector<std::string> argv, ProcessOptions options = {}) {
    return cluster_->start("alice", std::move(argv), std::move(options));
  }

  Host& desk() { return *desk_; }
  Finished command(std::vector<std::string> arguments) {
    return cluster_->command("alice", std::move(arguments));
  }

  /// The `trials.csv` of all experiments.
  [[nodiscard]] std::string tables() const {
    std::string text;
    for (const auto& experiment : fs::directory_iterator(desk_->outside("tuned_results"))) {
      text += desk_->read("tuned_results" / experiment.path().filename() / "trials.csv");
    }
    return text;
  }

  void expect_trials_on_both_nodes() const {
    EXPECT_THAT(tables(), HasSubstr(",open,"));
    EXPECT_THAT(tables(), HasSubstr(",closed,"));
  }

  void TearDown() override {
    if (!cluster_) return;
    // A node installs a user's code when it first starts a worker for it.
    EXPECT_NE(closed_->as_root(std::string("find ") + HostCluster::state + "/code -type f"), "");
  }

 private:
  Host* desk_ = nullptr;
  Host* closed_ = nullptr;
  std::optional<HostCluster> cluster_;
};

TEST_F(StoryOnHosts, Dataflow) {
  start_daemons({}, {});
  expect_ok(start({install("dataflow")}));
}

TEST_F(StoryOnHosts, FirstActor) {
  start_with_cpus_only_where_closed();
  Process& story = start({install("first_actor")});
  expect_ok(story);
  EXPECT_EQ(story.out(), "main runs once\nok\n");
}

TEST_F(StoryOnHosts, FreedObjects) {
  start_with_cpus_only_where_closed();
  expect_ok(start({install("freed_objects")}));
}

TEST_F(StoryOnHosts, InheritedEnv) {
  start_with_cpus_only_where_closed();
  expect_ok(start({install("inherited_env")}));
}

TEST_F(StoryOnHosts, LateHost) {
  start_with_cpus_only_where_closed();
  expect_ok(start({install("late_host"), install("liblate_module.so")}));
}

TEST_F(StoryOnHosts, LongLivedActor) {
  start_with_cpus_only_where_closed();
  expect_ok(start({install("long_lived_actor")}));
}

TEST_F(StoryOnHosts, NoSurprises) {
  start_with_cpus_only_where_closed();
  expect_ok(start({install("no_surprises")}));
}

TEST_F(StoryOnHosts, ParallelRuns) {
  start_daemons({}, {});
  expect_ok(start({install("parallel_runs")}));
  expect_trials_on_both_nodes();
}

TEST_F(StoryOnHosts, ParallelRunsOnDeclaredGpus) {
  start_daemons({.cpus = 2, .flags = {"--gpus", "1"}}, {.cpus = 2, .flags = {"--gpus", "1"}});
  expect_ok(start({install("parallel_runs"), "1"}));
  expect_trials_on_both_nodes();
}

TEST_F(StoryOnHosts, OwnDataInThreeCopiesAtOnce) {
  start_daemons({}, {});
  const std::string story = install("own_data");
  Process& red = start({story, "red"});
  Process& green = start({story, "green"});
  Process& blue = start({story, "blue"});
  for (Process* copy : {&red, &green, &blue}) expect_ok(*copy);
}

TEST_F(StoryOnHosts, PushedFiles) {
  start_daemons({}, {});
  expect_ok(start({install("pushed_files"), "closed"}));
}

TEST_F(StoryOnHosts, ASearchFileTakesItsFolderAlongAndItsCheckpointsComeHome) {
  start_with_cpus_only_where_closed();
  desk().write("run.sh", "#!/bin/sh\necho \"$1\" > \"$2/x\"; echo \"loss=$1\"");
  desk().write(
      "search.yaml",
      "command: ./run.sh {x} {checkpoint_dir}\nspace: {x: {grid: [2, 1]}}\nname: a\nfiles: run.sh");
  const Finished finished = command({"run", "search.yaml"});
  EXPECT_THAT(finished.out, HasSubstr("best: ./run.sh 1")) << finished.err;
  EXPECT_EQ(desk().read("tuned_results/a/trials/000001/checkpoint_000001/x"), "1\n");
}

TEST_F(StoryOnHosts, NodeCapacity) {
  const std::vector<std::string> flags{"--env", "DETECTORS", "--env", "JOBS_PER_DETECTOR"};
  start_daemons({.flags = flags, .env = {{"DETECTORS", "2"}, {"JOBS_PER_DETECTOR", "3"}}},
                {.flags = flags, .env = {{"DETECTORS", "3"}, {"JOBS_PER_DETECTOR", "1"}}});
  expect_ok(start({install("node_capacity")}, {.env = {{"JOBS_PER_DETECTOR", "9"}}}));
}

}  // namespace
}  // namespace tuned::testing
