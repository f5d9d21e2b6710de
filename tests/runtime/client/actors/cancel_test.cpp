// Cancelling calls that an actor has been sent.
#include "tests/runtime/client/actors/account.hpp"
#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

class Cancelling : public ::testing::Test {
 protected:
  template <class T>
  static ::testing::AssertionResult is_cancelled(const Future<T>& call) {
    return throws(ErrorCode::cancelled, "cancelled", [&] { return call.get(Duration(0)); });
  }

  /// Keeps each of the actor's threads busy until the file `go` appears.
  std::vector<Future<void>> occupy(const Actor<Account>& account, int threads) {
    std::vector<Future<void>> calls;
    for (int thread = 0; thread < threads; ++thread) {
      const auto started = folder / ("started-" + std::to_string(thread));
      calls.push_back(account.call<&Account::hold>(started, folder / "go"));
      EXPECT_TRUE(appears(started));
    }
    return calls;
  }

  void expect_queued_calls_never_to_run(const ActorOptions& options, std::size_t count) {
    const auto account = cluster.spawn<Account>(options);
    const std::vector<Future<void>> running = occupy(account, options.max_concurrency);
    std::vector<Future<int>> calls(count);
    for (Future<int>& call : calls) call = account.call<&Account::add>(1);
    for (const std::size_t index : {count - 1, std::size_t{0}, count / 2}) {
      EXPECT_TRUE(calls[index].cancel());
      EXPECT_TRUE(is_cancelled(calls[index]));
      EXPECT_FALSE(calls[index].cancel());
    }
    EXPECT_FALSE(running.front().cancel()) << "it has begun, and takes no token";
    touch(folder / "go");
    get_all(running, patience);
    wait_all(calls, patience);
    EXPECT_EQ(total_of(account), count - 3);
  }

  template <class Callee>
  void expect_a_running_call_to_stop(const Callee& callee) {
    const auto call = callee.template call<&Account::watch>(folder / "started", folder / "stopped");
    ASSERT_TRUE(appears(folder / "started"));
    EXPECT_TRUE(call.cancel());
    EXPECT_TRUE(is_cancelled(call));
    EXPECT_TRUE(appears(folder / "stopped"));
    EXPECT_EQ(callee.template call<&Account::add>(1).get(patience), 1);
  }

  TemporaryFolder folder;
  Cluster cluster = connect();
};

TEST_F(Cancelling, ACallBehindALongOneNeverRuns) { expect_queued_calls_never_to_run({}, 500); }

TEST_F(Cancelling, NorDoesOneInTheThreadsQueue) {
  expect_queued_calls_never_to_run({.max_concurrency = 2}, 10);
}

TEST_F(Cancelling, NorOneBehindThatQueueWhenItIsFull) {
  expect_queued_calls_never_to_run({.max_concurrency = 2}, 1500);
}

TEST_F(Cancelling, NorOneOfADurableActor) {
  expect_queued_calls_never_to_run({.durable = true}, 9);
}

TEST_F(Cancelling, StopsTheOnlyThreadOfAnActor) {
  expect_a_running_call_to_stop(cluster.spawn<Account>({}));
}

TEST_F(Cancelling, StopsOneOfSeveralThreads) {
  expect_a_running_call_to_stop(cluster.spawn<Account>({.max_concurrency = 2}));
}

TEST_F(Cancelling, StopsAPoolsCall) {
  expect_a_running_call_to_stop(cluster.spawn_pool<Account>({.actors = 1}));
}

TEST_F(Cancelling, StopsACallWhosePoolHasNoHandleLeft) {
  const auto call = cluster.spawn_pool<Account>({.actors = 1})
                        .call<&Account::watch>(folder / "started", folder / "stopped");
  ASSERT_TRUE(appears(folder / "started"));
  EXPECT_TRUE(call.cancel());
  EXPECT_TRUE(appears(folder / "stopped"));
}

TEST_F(Cancelling, IsTrueOnlyForCallsThatNeverRunHoweverCloseTheRace) {
  for (const int threads : {1, 3}) {
    const auto account = cluster.spawn<Account>({.max_concurrency = threads});
    std::vector<Future<int>> calls;
    for (int round = 0; round < 200; ++round) {
      for (int i = 0; i < 3; ++i) calls.push_back(account.call<&Account::add>(1));
      if (calls.back().cancel()) calls.pop_back();
    }
    wait_all(calls, patience);
    EXPECT_EQ(total_of(account), calls.size());
  }
}

}  // namespace
}  // namespace tuned::testing
