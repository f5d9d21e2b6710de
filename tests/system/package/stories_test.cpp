// Runs the programs of tests/system/stories, built against the installed package, on installed
// daemons.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Not;

class Story : public ::testing::Test {
 protected:
  void start_daemons(const std::vector<TestNode>& nodes) {
    cluster_.emplace(nodes, std::vector<std::string>{}, INSTALLED_TUNED);
  }

  Process& start(std::vector<std::string> argv) {
    argv[0].insert(0, STORIES);
    ProcessOptions options{.unset = {"LD_LIBRARY_PATH", "TUNED_CLUSTER"}, .cwd = folder_.path()};
    if (cluster_) options.env["TUNED_CLUSTER"] = cluster_->ticket();
    return stories_.emplace_back(std::move(argv), options);
  }

  static void expect_ok(Process& story) {
    EXPECT_EQ(story.wait(3 * patience), 0) << story.err();
    EXPECT_THAT('\n' + story.out(), EndsWith("\nok\n"));
  }

  void TearDown() override {
    if (!cluster_) return;
    EXPECT_TRUE(cluster_->stop());
    if (HasFailure()) std::cerr << cluster_->logs();
  }

 private:
  TemporaryFolder folder_;
  std::optional<TestCluster> cluster_;
  std::list<Process> stories_;
};

class StoryAnywhere : public Story, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "daemons") start_daemons(two_nodes());
  }
};

INSTANTIATE_TEST_SUITE_P(, StoryAnywhere, ::testing::Values("private_cluster", "daemons"),
                         [](const auto& place) { return place.param; });

TEST_P(StoryAnywhere, Dataflow) { expect_ok(start({"dataflow"})); }

TEST_P(StoryAnywhere, FirstActor) {
  Process& story = start({"first_actor"});
  expect_ok(story);
  EXPECT_EQ(story.out(), "main runs once\nok\n");
  EXPECT_THAT(story.err(), Not(HasSubstr("main runs once")));
}

TEST_P(StoryAnywhere, ParallelRuns) { expect_ok(start({"parallel_runs"})); }

TEST_P(StoryAnywhere, NoSurprises) { expect_ok(start({"no_surprises"})); }

TEST_P(StoryAnywhere, OwnDataInThreeCopiesAtOnce) {
  Process& red = start({"own_data", "red"});
  Process& green = start({"own_data", "green"});
  Process& blue = start({"own_data", "blue"});
  for (Process* copy : {&red, &green, &blue}) expect_ok(*copy);
}

TEST_P(StoryAnywhere, FreedObjects) { expect_ok(start({"freed_objects"})); }

TEST_P(StoryAnywhere, InheritedEnv) { expect_ok(start({"inherited_env"})); }

TEST_P(StoryAnywhere, LateHost) { expect_ok(start({"late_host", STORIES "liblate_module.so"})); }

TEST_P(StoryAnywhere, LongLivedActor) { expect_ok(start({"long_lived_actor"})); }

TEST_F(Story, PushedFiles) {
  start_daemons(two_nodes());
  expect_ok(start({"pushed_files", "b"}));
}

TEST_F(Story, NodeCapacity) {
  std::vector<TestNode> nodes = two_nodes();
  nodes[0].env = {{"DETECTORS", "2"}, {"JOBS_PER_DETECTOR", "3"}};
  nodes[1].env = {{"DETECTORS", "3"}, {"JOBS_PER_DETECTOR", "1"}};
  for (TestNode& node : nodes) node.flags.insert(node.flags.end(), {"--env", "JOBS_PER_DETECTOR"});
  start_daemons(nodes);
  ::setenv("JOBS_PER_DETECTOR", "9", 1);  // The story inherits this, and each node's must win.
  expect_ok(start({"node_capacity"}));
}

}  // namespace
}  // namespace tuned::testing
