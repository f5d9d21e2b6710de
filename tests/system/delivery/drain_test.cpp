// What becomes of a draining node's actors and objects.
#include <csignal>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t object_bytes = std::size_t{3} << 20U;

std::string content(char letter) { return std::string(object_bytes, letter); }

struct Maker {
  [[nodiscard]] Ref<std::string> make(char letter) const { return connect().put(content(letter)); }
  [[nodiscard]] std::string where() const { return node_name(); }
  /// Once it is let go, it needs `other`.
  [[nodiscard]] Ref<std::string> make_late(const Actor<Maker>& other, const fs::path& started,
                                           const fs::path& go) const {
    touch(started);
    if (!appears(go)) throw std::runtime_error("it was not let go");
    return other.call<&Maker::make>('z').get();
  }

  using Methods = tuned::Methods<&Maker::make, &Maker::where, &Maker::make_late>;
};

class DrainingActors : public ::testing::Test {
 protected:
  [[nodiscard]] int objects_on_b() const {
    int count = 0;
    std::error_code changing;
    for (fs::recursive_directory_iterator file(daemons.state("b") / "scopes", changing);
         file != fs::end(file); file.increment(changing)) {
      const std::uintmax_t size = file->is_regular_file(changing) ? file->file_size(changing) : 0;
      count += !changing && size >= object_bytes ? 1 : 0;
    }
    return count;
  }

  void expect_a_running_call_to_end(int threads) {
    const auto maker = cluster.spawn<Maker>({.placement = on_a, .max_concurrency = threads});
    const auto other = cluster.spawn<Maker>({.placement = on_a});
    const Ref<std::string> early = maker.call<&Maker::make>('e').get(patience);
    ASSERT_EQ(other.call<&Maker::where>().get(patience), "a");
    const auto late = maker.call<&Maker::make_late>(other, folder / "started", folder / "go");
    ASSERT_TRUE(appears(folder / "started"));

    daemons.daemon("a").signal(SIGTERM);
    EXPECT_TRUE(eventually([&] { return objects_on_b() == 1; })) << "it moves meanwhile";
    touch(folder / "go");
    const Ref<std::string> last = late.get(patience);
    EXPECT_EQ(daemons.daemon("a").wait(), 0);

    const auto is_whole = [](const std::string& bytes, char letter) {
      return bytes == content(letter);
    };
    EXPECT_TRUE(cluster.submit({}, is_whole, early, 'e').get(patience));
    EXPECT_TRUE(is_whole(early.get(), 'e'));
    EXPECT_TRUE(is_whole(last.get(), 'z'));
  }

  TemporaryFolder folder;
  /// On `b` each object lies in a file, where a test can count it.
  TestCluster daemons{{{.name = "a", .flags = {"--drain-timeout", "1h"}},
                       {.name = "b", .flags = {"--tcp-only", "--object-memory", "1MiB"}}}};
  Cluster cluster = connect(daemons.ticket());
  const Placement on_a{.node = "a"};
};

TEST_F(DrainingActors, ARunningCallEndsAndItsObjectsMove) { expect_a_running_call_to_end(1); }

TEST_F(DrainingActors, SoDoesOneOnAnotherThread) { expect_a_running_call_to_end(2); }

TEST_F(DrainingActors, ARunningCallEndsAndItsObjectMovesThroughARestartOfTheHead) {
  const auto maker = cluster.spawn<Maker>({.placement = on_a});
  const auto other = cluster.spawn<Maker>({.placement = on_a});
  ASSERT_EQ(other.call<&Maker::where>().get(patience), "a");
  const auto late = maker.call<&Maker::make_late>(other, folder / "started", folder / "go");
  ASSERT_TRUE(appears(folder / "started"));
  daemons.daemon("a").signal(SIGTERM);
  daemons.kill("head");
  ASSERT_TRUE(eventually([&] { return daemons.logs().find("dials again") != std::string::npos; }));
  daemons.restart_head();
  touch(folder / "go");
  const Ref<std::string> object = late.get(patience);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_TRUE(object.get() == content('z'));
}

TEST_F(DrainingActors, ANodeWithoutWorkDoesNotWaitForAHeadThatIsAway) {
  daemons.kill("head");
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
}

TEST_F(DrainingActors, AMovedObjectIsFreedWithItsLastHandle) {
  const auto make = [] { return Maker().make('m'); };
  std::optional<Ref<std::string>> object = cluster.submit({.placement = on_a}, make).get(patience);
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_EQ(objects_on_b(), 1);
  object.reset();
  EXPECT_TRUE(eventually([&] { return objects_on_b() == 0; }));
}

TEST_F(DrainingActors, AnIdleOneRestartsElsewhereOrEnds) {
  const auto fixed = cluster.spawn<Maker>({.placement = on_a});
  daemons.kill("b");
  // Or the actor might use up its restart there.
  ASSERT_TRUE(
      eventually([&] { return std::ranges::count(cluster.nodes(), true, &NodeInfo::alive) == 2; }));
  const auto movable = cluster.spawn<Maker>({.resources = {.cpus = 1}, .max_restarts = 1});
  ASSERT_EQ(fixed.call<&Maker::where>().get(patience), "a");
  ASSERT_EQ(movable.call<&Maker::where>().get(patience), "a");
  daemons.add_node({.name = "c"});
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_EQ(movable.call<&Maker::where>().get(patience), "c");
  EXPECT_TRUE(throws(ErrorCode::unavailable, "drained",
                     [&] { return fixed.call<&Maker::where>().get(patience); }));
}

TEST(DrainTimeout, EndsACallThatGoesOnAndItsObjectsHaveMoved) {
  TestCluster daemons({{.name = "a", .flags = {"--drain-timeout", "5s"}}});
  const TemporaryFolder folder;
  const auto maker = connect(daemons.ticket()).spawn<Maker>({.placement = {.node = "a"}});
  const Ref<std::string> object = maker.call<&Maker::make>('e').get(patience);
  const auto endless = maker.call<&Maker::make_late>(maker, folder / "started", folder / "never");
  ASSERT_TRUE(appears(folder / "started"));
  daemons.daemon("a").signal(SIGTERM);
  EXPECT_EQ(daemons.daemon("a").wait(), 0);
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "node", [&] { return endless.get(patience); }));
  EXPECT_TRUE(object.get() == content('e'));
}

}  // namespace
}  // namespace tuned::testing
