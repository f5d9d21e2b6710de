#pragma once

#include <gmock/gmock.h>

#include <filesystem>
#include <string>

#include "tests/support/test_cluster.hpp"

namespace tuned::testing {

inline std::filesystem::path sample_folder(int version) {
  return std::filesystem::path(SAMPLES) / ("version_" + std::to_string(version));
}

inline std::string sample_program() { return sample_folder(1) / "sample_program"; }

inline ProcessOptions on(const TestCluster& cluster, std::map<std::string, std::string> env = {}) {
  env["TUNED_CLUSTER"] = cluster.ticket();
  return {.env = std::move(env)};
}

/// Waits until `process` has printed a whole line.
inline bool has_spoken(Process& process) {
  return eventually([&process] { return process.out().ends_with('\n'); });
}

}  // namespace tuned::testing
