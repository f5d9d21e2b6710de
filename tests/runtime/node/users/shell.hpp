// Tests here look at a node as a user does: with commands that a worker runs.
#pragma once

#include <gmock/gmock.h>

#include <tuned/tune.hpp>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/without_root.hpp"

namespace tuned::testing {

namespace fs = std::filesystem;

/// What `script` prints, then its errors, without the last line end.
inline std::string run_script(const std::string& script) {
  const Finished finished = run({"env", "LC_ALL=C", "sh", "-c", script});
  const std::string text = finished.out + finished.err;
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

inline std::string shell(const Cluster& cluster, const std::string& script, Env env = {}) {
  return cluster.submit({.resources = {.cpus = 0.1}, .env = std::move(env)}, run_script, script)
      .get();
}

/// The same in one process that stays.
struct Shell {
  [[nodiscard]] std::string run(const std::string& script) const { return run_script(script); }
  [[nodiscard]] int process() const { return ::getpid(); }
  using Methods = tuned::Methods<&Shell::run, &Shell::process>;
};

/// Runs a trial that reads a shipped file, and leaves a file and a checkpoint. Gives the Unix id
/// that the file, once in storage, says that the trial had.
inline std::string id_of_a_trial(const Cluster& cluster) {
  const TemporaryFolder folder;
  fs::create_directory(folder / "data");
  std::ofstream(folder / "data/script") << "id -u > who";
  const auto train = [](tune::Trial& trial) {
    run_script("sh data/script");
    trial.report({{"loss", 1}}, [](const fs::path& saved) { touch(saved / "model"); });
  };
  static_cast<void>(
      tune::run(cluster, tune::trainable(+train), {{"rate", tune::loguniform(0.01, 1)}},
                {.storage = folder / "results", .env = {.files = {folder / "data"}}, .quiet = true})
          .best());
  const std::string find = "find " + (folder / "results").string();
  EXPECT_NE(run_script(find + " -name model"), "");
  return run_script(find + " -name who -exec cat {} +");
}

/// Whether `command` succeeds in a worker.
inline bool can(const Cluster& cluster, const std::string& command) {
  return shell(cluster, "(" + command + ") >/dev/null 2>&1 && echo yes") == "yes";
}

inline bool is_real_root() {
  return ::geteuid() == 0 && run_script("awk '{ print $3 }' /proc/self/uid_map") == "4294967295";
}

class AsRoot : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!is_real_root() || confining_daemon() != nullptr) {
      GTEST_SKIP() << "giving workers other Unix ids needs root, outside any user namespace";
    }
  }
};

/// For nodes that keep users apart in either way.
class KeptApart : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!is_real_root() && confining_daemon() == nullptr) {
      GTEST_SKIP() << "an ordinary user runs this as its twin, .without_root";
    }
  }
};

}  // namespace tuned::testing
