// Daemons whose caches have room for nothing, so that only what is pinned stays.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/support/test_cluster.hpp"
#include "tests/system/hosts/below_users.hpp"
#include "tests/system/leftovers/keeper.hpp"

namespace tuned::testing {
namespace {

using ::testing::HasSubstr;

class Caches : public ::testing::Test {
 protected:
  ProcessOptions shipping(const std::string& data) {
    std::filesystem::create_directory(folder / data);
    write_file(folder / data / "data", data);
    return {.env = {{"TUNED_CLUSTER", daemons.ticket()}}, .cwd = folder / data};
  }

  void add_late_node(const std::string& cache_size = "1K") {
    daemons.add_node({.name = "late", .flags = {"--resource=late=1", "--cache-size", cache_size}});
  }

  [[nodiscard]] bool has(const std::string& node, const std::string& kind) const {
    return !below_users(daemons.state(node) / kind).empty();
  }

  [[nodiscard]] bool is_bare(const std::string& node) const {
    return !has(node, "cache") && !has(node, "code") && !has(node, "pins");
  }

  [[nodiscard]] bool head_has(const std::string& data) const {
    return std::ranges::any_of(below_users(daemons.state("head") / "cache"), [&](const auto& file) {
      std::error_code gone;
      return std::filesystem::file_size(file, gone) == data.size() && read_file(file) == data;
    });
  }

  TemporaryFolder folder;
  TestCluster daemons{{}, {"--cache-size", "1K"}};
};

TEST_F(Caches, CodeAndFilesBeyondTheSizeGoWhenTheirJobEndsAndComeAgain) {
  add_late_node();
  for (int round = 0; round < 2; ++round) {
    const Finished read = run({HOLDER, "read"}, shipping("apple"));
    EXPECT_EQ(read.out, "shipped\napple") << read.err;
    EXPECT_TRUE(eventually([&] { return is_bare("head") && is_bare("late"); }));
  }
}

TEST_F(Caches, WhatFitsStaysUntilTheNodeStartsWithASmallerSize) {
  add_late_node("1G");
  ASSERT_EQ(run({HOLDER, "read"}, shipping("apple")).status, 0);
  ASSERT_TRUE(eventually([&] { return !has("late", "pins"); }));
  daemons.daemon("late").signal(SIGTERM);
  ASSERT_EQ(daemons.daemon("late").wait(), 0);
  EXPECT_TRUE(has("late", "cache") && has("late", "code"));
  add_late_node();
  EXPECT_TRUE(is_bare("late"));
}

TEST_F(Caches, AJobsFilesWaitAtTheHeadForANodeThatJoinsLater) {
  Process waiting({HOLDER, "read"}, shipping("apple"));
  Process killed({HOLDER, "read"}, shipping("cherry"));
  ASSERT_TRUE(eventually([&] { return !waiting.out().empty() && !killed.out().empty(); }));
  EXPECT_TRUE(head_has("cherry"));
  killed.signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return !head_has("cherry"); }));

  add_late_node();
  EXPECT_EQ(waiting.wait(), 0) << waiting.err();
  EXPECT_EQ(waiting.out(), "shipped\napple");
}

TEST_F(Caches, ADetachedActorsFilesOutlastItsJobAndEndWithIt) {
  ASSERT_EQ(run({HOLDER, "detach"}, shipping("apple")).status, 0);
  // Its name is taken, so this one's actor never exists.
  EXPECT_THAT(run({HOLDER, "detach"}, shipping("cherry")).err, HasSubstr("exists already"));
  ASSERT_TRUE(eventually([&] { return below_users(daemons.state("head") / "pins").size() == 1; }));
  EXPECT_TRUE(eventually([&] { return !head_has("cherry"); }));

  add_late_node();
  const auto keeper = connect(daemons.ticket()).find<Keeper>("keeper");
  EXPECT_EQ(keeper.call<&Keeper::read>().get(), "apple");
  EXPECT_TRUE(has("late", "code"));
  keeper.kill();
  EXPECT_TRUE(eventually([&] { return is_bare("head") && is_bare("late"); }));
}

TEST_F(Caches, AKilledNodeFreesWhatItsWorkersHadPinnedWhenItIsBack) {
  add_late_node();
  ASSERT_EQ(run({HOLDER, "detach"}, shipping("apple")).status, 0);
  const Cluster cluster = connect(daemons.ticket());
  ASSERT_EQ(cluster.find<Keeper>("keeper").call<&Keeper::read>().get(), "apple");
  daemons.daemon("late").signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return is_bare("head"); }));
  EXPECT_TRUE(has("late", "code"));
  add_late_node();
  EXPECT_TRUE(eventually([&] { return is_bare("late"); }));
}

TEST_F(Caches, ASizeThatIsNoneIsRefused) {
  const Finished node =
      run({tuned_binary(), "node", "--join", daemons.node_ticket(), "--cache-size", "much"});
  EXPECT_EQ(node.status, 2);
  EXPECT_THAT(node.err, HasSubstr("--cache-size needs a size"));
}

}  // namespace
}  // namespace tuned::testing
