#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>

#include "tests/support/process.hpp"

namespace tuned::testing {

/// For a test whose variables must be set before its program starts. In the first process, this
/// runs the test again with `env`, checks that it passed, and returns false. There it returns true.
[[nodiscard]] inline bool is_started_with(std::map<std::string, std::string> env) {
  if (std::getenv("STARTED_AGAIN") != nullptr) return true;
  env["STARTED_AGAIN"] = "1";
  const ::testing::TestInfo& test = *::testing::UnitTest::GetInstance()->current_test_info();
  const Finished again =
      run({std::filesystem::read_symlink("/proc/self/exe"),
           std::string("--gtest_filter=") + test.test_suite_name() + '.' + test.name()},
          {.env = std::move(env), .unset = {"CUDA_VISIBLE_DEVICES", "GTEST_COLOR"}});
  EXPECT_NE(again.out.find("[  PASSED  ] 1 test."), std::string::npos) << again.out << again.err;
  return false;
}

}  // namespace tuned::testing
