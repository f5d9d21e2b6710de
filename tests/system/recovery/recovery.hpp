// What the tests of restarts and of lost nodes share.
#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <future>
#include <numeric>
#include <sstream>
#include <tuned/tune.hpp>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {

namespace fs = std::filesystem;
using ::testing::HasSubstr;
using ::testing::Not;

inline std::string bytes_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return bytes.str();
}

/// The number that a trial has noted at the start of each of its iterations.
inline std::vector<int> steps_of(const fs::path& marks, int trial) {
  std::istringstream text(bytes_of(marks / ("steps-" + std::to_string(trial))));
  return {std::istream_iterator<int>(text), {}};
}

inline bool has_no_repeat_or_gap(const std::vector<int>& steps) {
  std::vector<int> expected(steps.size());
  std::iota(expected.begin(), expected.end(), 1);
  return !steps.empty() && steps == expected;
}

/// Counts from its checkpoint until `marks` has the file `finish`. Its loss is the size of `data`.
inline void count_until_told(tune::Trial& trial, const fs::path& marks,
                             const std::vector<int>& data) {
  int count = trial.checkpoint() ? std::stoi(bytes_of(*trial.checkpoint() / "count")) : 0;
  const auto save = [&count](const fs::path& to) { std::ofstream(to / "count") << count; };
  touch(marks / ("trial-" + std::to_string(trial.id()) + "-on-" + node_name()));
  do {
    std::ofstream(marks / ("steps-" + std::to_string(trial.id())), std::ios::app)
        << ++count << '\n';
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  } while (trial.report({{"loss", data.size()}}, save) && !fs::exists(marks / "finish"));
}

/// A search of such trials, on a thread of its own.
class CountingSearch {
 public:
  static constexpr int data_size = 100'000;

  CountingSearch(const Cluster& cluster, tune::Options options) {
    options.storage = marks / "results";
    options.quiet = true;
    results_ = std::async(std::launch::async, [this, cluster, options] {
      return tune::run(cluster,
                       tune::trainable(count_until_told, marks / ".", std::vector<int>(data_size)),
                       {{"x", tune::uniform(0, 1)}}, options);
    });
  }
  CountingSearch(const CountingSearch&) = delete;
  CountingSearch& operator=(const CountingSearch&) = delete;
  ~CountingSearch() { touch(marks / "finish"); }

  /// Waits until that trial has done some more iterations.
  [[nodiscard]] bool advances(int trial) const {
    const std::size_t goal = steps_of(marks / ".", trial).size() + 3;
    return eventually([&] { return steps_of(marks / ".", trial).size() >= goal; });
  }
  [[nodiscard]] bool has_run_on(int trial, const std::string& node) const {
    return fs::exists(marks / ("trial-" + std::to_string(trial) + "-on-" + node));
  }
  std::vector<tune::TrialResult> finish() {
    touch(marks / "finish");
    return results_.get().trials();
  }

  const TemporaryFolder marks;

 private:
  std::future<tune::Results> results_;
};

inline std::optional<NodeInfo> node_named(const Cluster& cluster, const std::string& name) {
  for (const NodeInfo& node : cluster.nodes()) {
    if (node.name == name && node.alive) return node;
  }
  return std::nullopt;
}

}  // namespace tuned::testing
