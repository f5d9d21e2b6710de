#include "tune/trainable/stray_files.hpp"

#include <gtest/gtest.h>

#include <ctime>
#include <fstream>

#include "tests/support/eventually.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::tune::detail {
namespace {

namespace fs = std::filesystem;

TEST(StrayFiles, AreFoundInAFolderThatHadLongBeenUnchanged) {
  const testing::TemporaryFolder state;
  const fs::path scope = state / "scopes/user/0123";
  const fs::path old_stray = state / "scopes/old.txt";
  fs::create_directories(scope);
  std::ofstream(old_stray) << "from an earlier trial";
  const std::time_t made = std::time(nullptr);
  // From this age on, a tidy folder is not listed again.
  ASSERT_TRUE(testing::eventually([made] { return std::time(nullptr) > made + 2; }));
  const StrayFiles strays;
  EXPECT_EQ(strays.find(scope), fs::path());
  EXPECT_EQ(strays.find(scope), fs::path());

  const fs::path new_stray = state / "scopes/user/model.bin";
  std::ofstream(new_stray) << "new";
  EXPECT_EQ(strays.find(scope), new_stray);
  fs::remove(new_stray);
  std::ofstream(old_stray) << "written again";
  EXPECT_EQ(strays.find(scope), old_stray);
}

}  // namespace
}  // namespace tuned::tune::detail
