// Work that waits for work that needs its resources.
#include <tuned/tune.hpp>

#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::HasSubstr;

int seven() { return 7; }

/// Holds on until `count` of its kind run, so that no child finds a free place by chance.
void meet(const fs::path& folder, int count) {
  touch(folder / std::to_string(::getpid()));
  if (!eventually([&] { return std::distance(fs::directory_iterator(folder), {}) >= count; })) {
    throw std::runtime_error("the others did not come");
  }
}

int poll_child(const fs::path& folder, int count, int way) {
  meet(folder, count);
  const Future<int> child = connect().submit({}, seven);
  for (;; std::this_thread::sleep_for(way == 1 ? 200ms : 0ms)) {
    try {
      if (way > 1) return child.get(way == 2 ? 0us : 300us);
      if (child.ready()) return child.get();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::timed_out) throw;
    }
  }
}

TEST(Polling, TasksThatFillTheCpusAndPollAChildEnd) {
  const Cluster cluster = connect();
  const auto count = static_cast<int>(cpus(cluster, &NodeInfo::total));
  for (int way = 0; way < 4; ++way) {
    const TemporaryFolder folder;
    std::vector<Future<int>> parents;
    parents.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) {
      parents.push_back(cluster.submit({}, poll_child, folder / ".", count, way));
    }
    EXPECT_THAT(get_all(parents, patience), ::testing::Each(7)) << way;
  }
}

const Resources one_gpu{.gpus = 1};

struct Holder {
  [[nodiscard]] int answer() const { return seven(); }
  [[nodiscard]] int ask_a_task() const {
    return connect().submit({.resources = one_gpu}, seven).get();
  }
  using Methods = tuned::Methods<&Holder::answer, &Holder::ask_a_task>;
};

int ask_a_task() { return Holder().ask_a_task(); }

double score(tune::Trial& /*trial*/) { return 0; }

int need_a_gpu(const std::string& way, const fs::path& folder) {
  const Cluster cluster = connect();
  if (way == "task") return ask_a_task();
  if (way == "grandchild") return cluster.submit({}, ask_a_task).get();
  if (way == "actor") {
    return cluster.spawn<Holder>({.resources = one_gpu}).call<&Holder::answer>().get();
  }
  if (way == "pool") {
    return cluster.spawn_pool<Holder>({.resources = one_gpu}).call<&Holder::answer>().get();
  }
  if (way == "group") cluster.reserve({.bundles = {one_gpu}}).ready().get();
  tune::Options options{.num_samples = 2};
  options.resources = one_gpu;
  options.storage = folder;
  options.quiet = true;
  static_cast<void>(
      tune::run(cluster, tune::trainable(score), {{"x", tune::uniform(0, 1)}}, options));
  return 0;
}

std::string error_of(const Future<int>& future) {
  try {
    return "no error, but " + std::to_string(future.get(patience));
  } catch (const Error& error) {
    return error.what();
  }
}

std::vector<TestNode> with_gpus(int count) {
  return {{.name = "a", .cpus = 4, .flags = {"--gpus", std::to_string(count)}}};
}

class Circle : public ::testing::TestWithParam<const char*> {};

TEST_P(Circle, OfATaskThatHoldsTheGpuThatItsWorkNeedsIsNamed) {
  const TestCluster daemons(with_gpus(1));
  const Cluster cluster = connect(daemons.ticket());
  const TemporaryFolder folder;
  const std::string error = error_of(
      cluster.submit({.resources = one_gpu}, need_a_gpu, std::string(GetParam()), folder / "."));
  EXPECT_THAT(error, HasSubstr("waits in a circle"));
  EXPECT_THAT(error, HasSubstr("needs 1 GPU, held by task on a"));
  EXPECT_EQ(cluster.submit({.resources = one_gpu}, seven).get(patience), 7);
}

INSTANTIATE_TEST_SUITE_P(Deadlock, Circle,
                         ::testing::Values("task", "grandchild", "actor", "pool", "group",
                                           "search"),
                         [](const auto& way) { return std::string(way.param); });

TEST(Deadlock, AnActorThatHoldsTheGpuOfItsTaskGetsAnErrorAndLives) {
  const TestCluster daemons(with_gpus(1));
  for (const int threads : {1, 2}) {
    const auto holder =
        connect(daemons.ticket()).spawn<Holder>({.resources = one_gpu, .max_concurrency = threads});
    EXPECT_THAT(error_of(holder.call<&Holder::ask_a_task>()), HasSubstr("waits in a circle"));
    EXPECT_EQ(holder.call<&Holder::answer>().get(patience), 7);
  }
}

TEST(Deadlock, ATrialThatHoldsTheGpuOfItsOwnWorkFails) {
  const TestCluster daemons(with_gpus(1));
  const TemporaryFolder folder;
  const auto train = [](tune::Trial& trial, const fs::path& place) -> double {
    return need_a_gpu(trial.id() == 0 ? "task" : "search", place);
  };
  const tune::Results results = tune::run(
      connect(daemons.ticket()), tune::trainable(train, folder / "."), {{"x", tune::uniform(0, 1)}},
      {.storage = folder / "outer", .num_samples = 2, .resources = one_gpu, .quiet = true});
  ASSERT_EQ(results.trials().size(), 2U);
  for (const tune::TrialResult& trial : results.trials()) {
    EXPECT_THAT(trial.error, HasSubstr("waits in a circle"));
  }
}

TEST(Deadlock, MemoryMakesOneOnAPrivateCluster) {
  const Resources most{.memory_bytes = connect().nodes().front().total.memory_bytes / 3 * 2};
  const auto parent = [](std::uint64_t bytes) {
    return connect().submit({.resources = {.memory_bytes = bytes}}, seven).get();
  };
  EXPECT_THAT(error_of(connect().submit({.resources = most}, parent, most.memory_bytes)),
              HasSubstr("waits in a circle"));
}

TEST(Deadlock, OfTwoUsersOneGivesWayAndTheOtherGoesOn) {
  const TestCluster daemons(with_gpus(2));
  const TemporaryFolder folder;
  fs::permissions(folder / ".", fs::perms::all);
  const auto parent = [](const fs::path& place) {
    meet(place, 2);
    return ask_a_task();
  };
  std::vector<Future<int>> parents;
  for (const char* user : {"alice", "bob"}) {
    parents.push_back(
        connect(daemons.add_user(user)).submit({.resources = one_gpu}, parent, folder / "."));
  }
  EXPECT_THAT((std::vector{error_of(parents[0]), error_of(parents[1])}),
              ::testing::UnorderedElementsAre(HasSubstr("waits in a circle"), "no error, but 7"));
}

/// A circle that began later has been found, so this one has been looked at for long enough.
void outlast_a_search_for_circles(const Cluster& cluster) {
  const auto parent = [] {
    return connect().submit({.resources = {.custom = {{"licence", 1}}}}, seven).get();
  };
  ASSERT_THAT(error_of(cluster.submit({.resources = {.custom = {{"licence", 1}}}}, parent)),
              HasSubstr("needs 1 of \"licence\""));
}

TEST(Deadlock, ThereIsNoneWhereOtherWorkMayFreeTheResource) {
  const TestCluster daemons(
      {{.name = "a", .cpus = 4, .flags = {"--gpus", "3", "--resource", "licence=1"}}});
  const Cluster cluster = connect(daemons.ticket());
  const auto idle = cluster.spawn<Holder>({.resources = one_gpu});
  ASSERT_EQ(idle.call<&Holder::answer>().get(patience), 7);
  const TemporaryFolder folder;
  const auto parent = [](const fs::path& place) {
    meet(place, 2);
    return ask_a_task();
  };
  const std::vector parents{cluster.submit({.resources = one_gpu}, parent, folder / "."),
                            cluster.submit({.resources = one_gpu}, parent, folder / ".")};
  ASSERT_TRUE(
      eventually([&] { return daemons.command({"why"}).out.find("GPU") != std::string::npos; }));
  outlast_a_search_for_circles(cluster);
  outlast_a_search_for_circles(cluster);
  idle.kill();
  EXPECT_THAT(get_all(parents, patience), ::testing::Each(7));
}

TEST(Deadlock, NorWhereTheHolderWaitsForSomethingElseToo) {
  const TestCluster daemons(
      {{.name = "a", .cpus = 4, .flags = {"--gpus", "1", "--resource", "licence=1"}}});
  const Cluster cluster = connect(daemons.ticket());
  const TemporaryFolder folder;
  const auto parent = [](const fs::path& place) {
    const auto slow = [](const fs::path& go) { return appears(go) ? 1 : 0; };
    const std::vector children{connect().submit({.resources = one_gpu}, seven),
                               connect().submit({}, slow, place / "go")};
    touch(place / "waits");
    return children.at(wait_any(children)).get();
  };
  const Future<int> first = cluster.submit({.resources = one_gpu}, parent, folder / ".");
  ASSERT_TRUE(appears(folder / "waits"));
  outlast_a_search_for_circles(cluster);
  outlast_a_search_for_circles(cluster);
  touch(folder / "go");
  EXPECT_EQ(first.get(patience), 1);
}

}  // namespace
}  // namespace tuned::testing
