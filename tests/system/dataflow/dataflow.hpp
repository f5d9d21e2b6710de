// A cluster whose far node can be lost and replaced, and tasks that count their runs.
#pragma once

#include "tests/runtime/client/flow/samples.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {

/// Adds `letter` to the file `runs` each time that it runs.
inline std::string begin_with(const std::filesystem::path& runs, char letter) {
  std::ofstream(runs, std::ios::app) << letter;
  return large(letter);
}

inline std::string ending_of(const std::string& text) { return text.substr(large_bytes - 1); }

class Dataflow : public ::testing::Test {
 protected:
  ~Dataflow() override {
    if (HasFailure()) std::cerr << daemons.logs();
  }

  /// Only `b`, and the node that takes its place, can run such a task.
  static TaskOptions far(int retries) {
    return {.placement = {.labels = {{"side", "far"}}}, .max_retries = retries};
  }
  static TestNode far_node(const std::string& name) {
    return {.name = name, .flags = {"--tcp-only", "--label", "side=far"}};
  }

  void lose(const std::string& node, const std::string& replacement) {
    daemons.kill(node);
    daemons.add_node(far_node(replacement));
    ASSERT_TRUE(eventually([&] {
      return std::ranges::none_of(cluster.nodes(), [&](const NodeInfo& listed) {
        return listed.alive && listed.name == node;
      });
    }));
  }

  [[nodiscard]] std::string runs_so_far() const {
    std::string letters;
    std::ifstream(runs) >> letters;
    return letters;
  }

  const TemporaryFolder folder;
  const std::filesystem::path runs = folder / "runs";
  const TaskOptions on_a{.placement = {.node = "a"}};
  TestCluster daemons{{{.name = "a"}, far_node("b")}};
  const Cluster cluster = connect(daemons.ticket());
};

}  // namespace tuned::testing
