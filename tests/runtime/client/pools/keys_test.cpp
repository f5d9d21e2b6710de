#include <set>

#include "runtime/client/pools/keyed_calls.hpp"
#include "tests/runtime/client/samples.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/test_cluster.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;

class Tracker {
 public:
  /// Gives its process, or 0 for a frame that is out of order.
  int see(int camera, int frame) {
    const std::lock_guard lock(mutex_);
    return std::exchange(last_[camera], frame) <= frame ? ::getpid() : 0;
  }
  bool wait_for(const fs::path& go) const { return appears(go); }  // NOLINT(*-to-static)

  using Methods = tuned::Methods<&Tracker::see, &Tracker::wait_for>;

 private:
  std::mutex mutex_;
  std::map<int, int> last_;
};

/// The one process that has seen all of each camera's frames, or else 0.
std::vector<int> processes_of(const Pool<Tracker>& pool, int cameras, int first_frame) {
  std::vector<std::vector<Future<int>>> calls(static_cast<std::size_t>(cameras));
  for (int frame = first_frame; frame < first_frame + 50; ++frame) {
    for (int camera = 0; auto& own : calls) {
      own.push_back(pool.for_key(camera).call<&Tracker::see>(camera, frame));
      ++camera;
    }
  }
  std::vector<int> processes;
  for (const auto& own : calls) {
    const std::vector<int> seen = get_all(own, patience);
    processes.push_back(std::ranges::count(seen, seen[0]) == std::ssize(seen) ? seen[0] : 0);
  }
  EXPECT_EQ(std::ranges::count(processes, 0), 0);
  return processes;
}

TEST(PoolKeys, EachKeyRunsInOrderOnOneActorAndKeysSpread) {
  const auto pool = connect().spawn_pool<Tracker>({.actors = 3, .max_concurrency = 4});
  ASSERT_TRUE(eventually([&] { return pool.nodes().at(0).ready == 3; }));
  const std::vector<int> processes = processes_of(pool, 6, 0);
  for (const int process : processes) EXPECT_EQ(std::ranges::count(processes, process), 2);
}

TEST(PoolKeys, ABusyKeyHoldsUpNoOtherCallAndItsWaitingCallsCanBeCancelled) {
  const TemporaryFolder folder;
  Pool<Tracker> pool = connect().spawn_pool<Tracker>({.actors = 1, .max_concurrency = 2});
  const auto running = pool.for_key("busy").call<&Tracker::wait_for>(folder / "go");
  const auto cancelled = pool.for_key("busy").call<&Tracker::see>(0, 9);
  const auto last = pool.for_key("busy").call<&Tracker::see>(0, 1);
  EXPECT_NE(pool.for_key("other").call<&Tracker::see>(1, 0).get(patience), 0);
  EXPECT_NE(pool.call<&Tracker::see>(2, 0).get(patience), 0);
  EXPECT_TRUE(cancelled.cancel());
  EXPECT_FALSE(last.ready());
  pool = {};
  touch(folder / "go");
  EXPECT_TRUE(running.get(patience));
  EXPECT_NE(last.get(patience), 0);
}

TEST(PoolKeys, ACallThatWaitsForAFutureHoldsUpOnlyItsOwnKey) {
  const TemporaryFolder folder;
  const Cluster cluster = connect();
  const auto pool = cluster.spawn_pool<Tracker>({.actors = 1});
  const Future<int> frame = cluster.submit(
      {.resources = {.cpus = 0}}, [](const fs::path& go) { return appears(go) ? 1 : 9; },
      folder / "go");
  const auto first = pool.for_key(7).call<&Tracker::see>(7, frame);
  const auto second = pool.for_key(7).call<&Tracker::see>(7, 2);
  EXPECT_NE(pool.for_key(8).call<&Tracker::see>(8, 0).get(patience), 0);
  EXPECT_FALSE(second.ready());
  touch(folder / "go");
  EXPECT_NE(first.get(patience), 0);
  EXPECT_NE(second.get(patience), 0);
}

TEST(PoolKeys, KillEndsTheWaitingCalls) {
  const TemporaryFolder folder;
  const auto camera = connect().spawn_pool<Tracker>({.actors = 1}).for_key("camera");
  static_cast<void>(camera.call<&Tracker::wait_for>(folder / "go"));
  const auto waiting = camera.call<&Tracker::see>(0, 0);
  camera.kill();
  EXPECT_TRUE(throws(ErrorCode::unavailable, "killed", [&] { return waiting.get(patience); }));
}

TEST(PoolKeys, AKeyStaysAsNodesJoinAndMovesOnlyWhenItsActorIsGone) {
  TestCluster daemons;
  const auto pool = connect(daemons.ticket()).spawn_pool<Tracker>({.actors = 1});
  const auto has_ready = [&pool](int count) {
    const std::vector<PoolNode> nodes = pool.nodes();
    return std::ssize(nodes) == count && std::ranges::count(nodes, 1, &PoolNode::ready) == count;
  };
  ASSERT_TRUE(eventually([&] { return has_ready(2); }));
  const std::vector<int> before = processes_of(pool, 4, 0);
  daemons.add_node({.name = "c"});
  ASSERT_TRUE(eventually([&] { return has_ready(3); }));
  EXPECT_EQ(processes_of(pool, 4, 50), before);

  daemons.kill("a");
  ASSERT_TRUE(eventually([&] { return has_ready(2); }));
  const std::vector<int> after = processes_of(pool, 4, 100);
  int kept = 0;
  for (std::size_t camera = 0; camera < 4; ++camera) kept += before[camera] == after[camera];
  EXPECT_EQ(kept, 2);
  EXPECT_EQ(std::set(after.begin(), after.end()).size(), 2U);
}

struct Ending {
  [[nodiscard]] bool has_ended() const { return is_over; }
  bool is_over = false;
};
struct Named {
  std::string name;
  std::shared_ptr<Ending> outcome = std::make_shared<Ending>();
};
using Keyed = runtime::KeyedCalls<Named>;
using Member = Keyed::MemberId;

/// Runs the member's next call to its end.
std::string run_next(Keyed& keyed, Member member, bool others_wait = false) {
  if (!keyed.next_member([member](Member one) { return one == member; }, others_wait))
    return "none";
  const Named call = keyed.take_next(member);
  call.outcome->is_over = true;
  keyed.on_calls_ended(member);
  return call.name;
}

TEST(PoolKeys, TheKeysOfOneActorTakeTurnsWithEachOtherAndWithOtherCalls) {
  Keyed keyed;
  keyed.on_started(Member{1});
  for (const char* name : {"a1", "a2", "a3", "b1"}) keyed.add({name, 1}, {name});
  EXPECT_EQ(run_next(keyed, Member{1}), "a1");
  EXPECT_EQ(run_next(keyed, Member{1}), "b1");
  EXPECT_EQ(run_next(keyed, Member{1}, true), "none");
  keyed.on_call_without_key(Member{1});
  EXPECT_EQ(run_next(keyed, Member{1}, true), "a2");
}

TEST(PoolKeys, AnActorThatIsStartingGetsKeysAndOneThatNeverStartsLosesThem) {
  Keyed keyed;
  keyed.on_started(Member{1});
  keyed.on_started(Member{2});
  keyed.on_ready(Member{1});
  keyed.add("a", {"a1"});
  keyed.add("b", {"b1"});
  EXPECT_EQ(run_next(keyed, Member{1}), "a1");
  EXPECT_EQ(run_next(keyed, Member{1}), "none");
  keyed.on_start_overdue(Member{1});
  keyed.on_start_overdue(Member{2});
  EXPECT_EQ(run_next(keyed, Member{1}), "b1");
}

TEST(PoolKeys, EndlessKeysTakeBoundedMemoryAndEachKeepsItsActor) {
  Keyed keyed;
  keyed.on_started(Member{1});
  keyed.on_started(Member{2});
  const auto is_on_first = [&keyed](std::size_t key) {
    keyed.add(std::to_string(key), {"call"});
    return run_next(keyed, Member{2}) == "none" && run_next(keyed, Member{1}) == "call";
  };
  std::size_t on_first = 0;
  for (std::size_t key = 0; key <= Keyed::slots; ++key) on_first += is_on_first(key) ? 1U : 0U;
  EXPECT_LT(keyed.remembered(), Keyed::slots);
  EXPECT_NEAR(static_cast<double>(on_first) / Keyed::slots, 0.5, 0.01);
  EXPECT_FALSE(is_on_first(1));
  EXPECT_TRUE(is_on_first(0));
}

}  // namespace
}  // namespace tuned::testing
