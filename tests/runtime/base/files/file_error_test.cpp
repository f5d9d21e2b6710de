#include <gtest/gtest.h>

#include "runtime/base/files/files.hpp"

namespace tuned {
namespace {

// Any other code would make a transfer retry the write, or take the remote file for missing.
TEST(FileErrors, AFailedWriteIsAnErrorThatKeepsItsErrnoForTheCaller) {
  try {
    const OutputFile file("/proc/none/a", OutputFile::Keep::nothing);
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "cannot write /proc/none/a: No such file or directory");
    EXPECT_EQ(error.code(), ErrorCode::failed);
    EXPECT_EQ(errno_of(error), std::errc::no_such_file_or_directory);
    EXPECT_EQ(classified(error), nullptr);
  }
}

TEST(FileErrors, TheStandardLibrarysHaveACauseAndOtherErrorsAreClassified) {
  const std::error_code full = std::make_error_code(std::errc::no_space_on_device);
  EXPECT_EQ(errno_of(std::filesystem::filesystem_error("copy", full)), full);
  const Error lost(ErrorCode::unavailable, "lost");
  EXPECT_FALSE(errno_of(lost));
  EXPECT_EQ(classified(lost), &lost);
}

}  // namespace
}  // namespace tuned
