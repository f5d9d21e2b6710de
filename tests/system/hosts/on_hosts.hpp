#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "tests/system/hosts/host_cluster.hpp"
#include "tests/system/hosts/network.hpp"

namespace tuned::testing {

/// A test with a Network, which is skipped where there can be none.
class OnHosts : public ::testing::Test {
 protected:
  void SetUp() override {
    if (const std::string reason = why_no_hosts(); !reason.empty()) GTEST_SKIP() << reason;
    network_.emplace();
  }

  Network& network() { return network_.value(); }

 private:
  std::optional<Network> network_;
};

/// Waits for a program that ends as the stories do.
inline void expect_ok(Process& program) {
  EXPECT_EQ(program.wait(3 * patience), 0) << program.err();
  EXPECT_THAT('\n' + program.out(), ::testing::EndsWith("\nok\n"));
}

}  // namespace tuned::testing
