#include "runtime/store/files/cache_limit.hpp"

#include <gmock/gmock.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <tuned/error.hpp>
#include <utility>
#include <vector>

#include "tests/support/temporary_folder.hpp"

namespace tuned::runtime::store {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::UnorderedElementsAre;

constexpr std::size_t file_bytes = std::size_t{64} << 10U;

class CacheSize : public ::testing::Test {
 protected:
  /// With room for so many files, and a few folders.
  CacheLimit& start(std::size_t files) {
    fs::create_directories(cache);
    return limit_.emplace(state.path(), files * file_bytes + file_bytes / 2,
                          [this](const std::string& scope) { announced_.push_back(scope); });
  }
  CacheLimit& limit() { return limit_.value(); }

  /// Only names that start with a hash are taken for the cache's own.
  [[nodiscard]] fs::path entry(const std::string& name) const { return cache / (hash + name); }

  void add(const std::string& name) {
    std::ofstream(entry(name)) << std::string(file_bytes, 'x');
    limit().on_stored(entry(name));
  }
  void pin(const std::string& scope, const std::string& name, const std::string& creator = {}) {
    limit().pin(scope, std::array{entry(name)}, creator);
  }
  void use(const std::string& name) {
    pin("user", name);
    limit().release("user");
  }

  [[nodiscard]] std::vector<std::string> cached() const {
    std::vector<std::string> names;
    for (const auto& file : fs::directory_iterator(cache)) {
      const std::string name = file.path().filename();
      names.push_back(name.starts_with(hash) ? name.substr(hash.size()) : name);
    }
    return names;
  }
  std::vector<std::string> take_announced() { return std::exchange(announced_, {}); }

  testing::TemporaryFolder state;
  fs::path cache = state / "cache/ada";
  const std::string hash = std::string(32, '0');

 private:
  std::vector<std::string> announced_;
  std::optional<CacheLimit> limit_;
};

TEST_F(CacheSize, TheLeastRecentlyUsedGoesFirstAlsoAfterARestart) {
  start(3);
  for (const char* name : {"a", "b", "c"}) add(name);
  use("a");
  add("d");
  EXPECT_THAT(cached(), UnorderedElementsAre("a", "c", "d"));
  use("c");
  start(3);
  add("e");
  EXPECT_THAT(cached(), UnorderedElementsAre("c", "d", "e"));
  start(2);
  EXPECT_THAT(cached(), UnorderedElementsAre("c", "e"));
}

TEST_F(CacheSize, WhatIsPinnedOutlastsTheNodeAndStaysUntilItsLastScopeEnds) {
  start(0);
  pin("one", "a");
  pin("one", "b");
  pin("two", "b");
  EXPECT_THAT(take_announced(), ElementsAre("one", "two"));
  for (const char* name : {"a", "b", "c"}) add(name);
  start(0);
  EXPECT_THAT(cached(), UnorderedElementsAre("a", "b"));
  EXPECT_THAT(take_announced(), IsEmpty()) << "a head drops what a node says before it has joined";
  limit().announce_scopes();
  EXPECT_THAT(take_announced(), ElementsAre("one", "two"));
  limit().release("one");
  EXPECT_THAT(cached(), ElementsAre("b"));
  limit().release("two");
  EXPECT_THAT(cached(), IsEmpty());
  EXPECT_TRUE(fs::is_empty(state / "pins"));
  EXPECT_THROW(pin("../one", "a"), Error);
}

TEST_F(CacheSize, AScopeThatIsYetToBeOpenedIsAnnouncedWhenItsCreatorEnds) {
  start(0);
  pin("job", "a");
  pin("actor", "a", "job");
  add("a");
  start(0).announce_scopes();
  EXPECT_THAT(take_announced(), ElementsAre("job", "job"));
  limit().release("job");
  EXPECT_THAT(take_announced(), ElementsAre("actor"));
  start(0).announce_scopes();
  EXPECT_THAT(take_announced(), ElementsAre("actor"));
  EXPECT_THAT(cached(), ElementsAre("a"));
}

TEST_F(CacheSize, InstalledCodeCountsAndAFileThatItLinksCountsOnce) {
  start(1);
  const fs::path code = state / "code/ada/program";
  add("a");
  limit().pin("job", std::array{code});
  const auto edition = limit().edition(code);
  fs::create_directories(code);
  fs::create_hard_link(entry("a"), code / "a");
  limit().on_stored(code);
  limit().release("job");
  EXPECT_THAT(cached(), ElementsAre("a"));
  EXPECT_EQ(limit().edition(code), edition);

  fs::create_directories(state / "code/ada/.draft-of-a-killed-node/files");
  add("b");
  EXPECT_THAT(cached(), ElementsAre("b"));
  EXPECT_FALSE(fs::exists(code));
  limit().pin("job", std::array{code});
  EXPECT_NE(limit().edition(code), edition);
  start(1);
  EXPECT_TRUE(fs::is_empty(state / "code/ada"));
}

TEST_F(CacheSize, ARemovedUsersFilesNoLongerCount) {
  start(2);
  add("a");
  const fs::path other = state / "cache/adam/file";
  fs::create_directory(other.parent_path());
  fs::copy_file(entry("a"), other);
  limit().on_stored(other);
  fs::rename(other, state / "elsewhere");
  limit().on_user_removed("adam");
  add("b");
  EXPECT_THAT(cached(), UnorderedElementsAre("a", "b"));
}

}  // namespace
}  // namespace tuned::runtime::store
