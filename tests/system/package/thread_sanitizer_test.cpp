// Runs a program that is built with ThreadSanitizer, with the installed suppressions.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "tests/support/process.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

/// The standard error of the program, its workers and its trials, with a race in `place`.
std::string errors_with_a_race_in(const std::string& place) {
  const TemporaryFolder folder;
  Process program(
      {SANITIZED_PROGRAM, place},
      {.env = {{"TSAN_OPTIONS", "suppressions='" SUPPRESSIONS "'"}}, .cwd = folder.path()});
  program.wait(3 * patience);
  EXPECT_EQ(program.out(), "ok\n") << program.err();
  std::string errors = program.err();
  for (const std::filesystem::path& file :
       std::filesystem::recursive_directory_iterator(folder.path())) {
    if (file.filename() != "stderr.log") continue;
    std::ifstream log(file);
    errors.append(std::istreambuf_iterator<char>(log), {});
  }
  return errors;
}

TEST(ThreadSanitizer, AProgramWithoutARaceGetsNoWarning) {
  EXPECT_THAT(errors_with_a_race_in("none"), Not(HasSubstr("ThreadSanitizer")));
}

TEST(ThreadSanitizer, ARaceInTheProgramsOwnCodeIsReported) {
  for (const char* place : {"main", "actor", "trial"}) {
    EXPECT_THAT(errors_with_a_race_in(place),
                ContainsRegex("ThreadSanitizer: data race[^\n]*add_without_a_lock"))
        << place;
  }
}

}  // namespace
}  // namespace tuned::testing
