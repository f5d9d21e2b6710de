// What a node finds in the folders in which workers write.
#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "runtime/base/files/tree.hpp"
#include "runtime/store/disk_quota.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

std::uint64_t bytes_in(const fs::path& folder) {
  std::uint64_t bytes = 0;
  walk_folder(folder, [&](const std::string& /*path*/, const struct stat& file) {
    bytes += static_cast<std::uint64_t>(runtime::store::DiskUse::of(file).bytes);
  });
  return bytes;
}

TEST(Measuring, AClosedFolderHidesNothingFromANodeWithoutRoot) {
  constexpr uid_t ordinary_user = 61'000;
  const TemporaryFolder folder;
  fs::permissions(folder / "", fs::perms::all);
  const uid_t own = ::geteuid();
  if (own == 0) {
    ASSERT_EQ(::seteuid(ordinary_user), 0);
  }
  fs::create_directory(folder / "closed");
  std::ofstream(folder / "closed/large") << std::string(1'000'000, 'x');
  fs::permissions(folder / "closed", fs::perms::none);
  EXPECT_GE(bytes_in(folder / ""), 1'000'000U);
  ASSERT_EQ(::seteuid(own), 0);
}

TEST(Measuring, NorDoesADeepOne) {
  const TemporaryFolder folder;
  fs::path deep = folder / "d";
  for (int level = 0; level < 280; ++level) deep /= "d";
  fs::create_directories(deep);
  std::ofstream(deep / "large") << std::string(4'000'000, 'x');
  EXPECT_GE(bytes_in(folder / ""), 4'000'000U);
  EXPECT_LT(bytes_in(folder / ""), 8'000'000U);
  for (int level = 0; level < 40; ++level) deep /= "d";
  fs::create_directories(deep);
  EXPECT_GE(bytes_in(folder / ""), std::uint64_t{1} << 50U);
}

}  // namespace
}  // namespace tuned::testing
