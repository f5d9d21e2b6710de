#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tuned/tune.hpp>

#include "tests/support/errors.hpp"
#include "tests/support/temporary_folder.hpp"

namespace tuned::testing {
namespace {

struct Echo {
  [[nodiscard]] int echo(int number) const { return number; }
  using Methods = tuned::Methods<&Echo::echo>;
};

int status_of(pid_t child) {
  int status = -1;
  ::waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

bool is_refused_in_a_child(const std::function<void()>& use) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(throws(ErrorCode::invalid_argument, "forked", use) ? 0 : 1);
  return status_of(child) == 0;
}

TEST(ForkedChild, GetsAnErrorFromEachKindOfHandleAndDisturbsNothing) {
  const Cluster cluster = connect();
  auto actor = cluster.spawn<Echo>({});
  auto pool = cluster.spawn_pool<Echo>({.actors = 1});
  auto object = cluster.put(std::vector<int>(100'000, 7));
  auto group = cluster.reserve({.bundles = {{.cpus = 0.5}}});
  const Future<int> future = actor.call<&Echo::echo>(1);
  const std::vector<std::function<void()>> uses{[&] { actor.call<&Echo::echo>(-1); },
                                                [&] { actor.kill(); },
                                                [&] { pool.call<&Echo::echo>(-1); },
                                                [&] { pool.kill(); },
                                                [&] { std::ignore = object.get(); },
                                                [&] { group.remove(); },
                                                [&] { future.get(); },
                                                [&] { future.cancel(); },
                                                [&] { std::ignore = cluster.nodes(); },
                                                [&] { std::ignore = cluster.put(1); },
                                                [&] { cluster.submit({}, [] {}); },
                                                [] { std::ignore = connect(); }};
  for (const auto& use : uses) EXPECT_TRUE(is_refused_in_a_child(use)) << &use - uses.data();

  const pid_t child = ::fork();
  if (child == 0) {
    actor = {};
    pool = {};
    object = {};
    group = {};
    ::_exit(0);
  }
  ASSERT_EQ(status_of(child), 0);
  EXPECT_EQ(future.get(), 1);
  EXPECT_EQ(actor.call<&Echo::echo>(2).get(), 2);
  EXPECT_EQ(pool.call<&Echo::echo>(3).get(), 3);
  EXPECT_EQ(cluster
                .submit(
                    {.resources = {.cpus = 0.5}, .placement = {.group = group}},
                    [](const std::vector<int>& all) { return all.back(); }, object)
                .get(),
            7);
}

TEST(ForkedChild, OfATaskNeverAnswersInItsPlace) {
  const auto fork_and_return = [](bool connects) {
    const pid_t child = ::fork();
    if (child != 0) return 10 + status_of(child);
    if (connects) std::ignore = connect();
    return -1;
  };
  EXPECT_EQ(connect().submit({}, fork_and_return, false).get(), 10);
  EXPECT_EQ(connect().submit({}, fork_and_return, true).get(), 11);
}

TEST(ForkedChild, OfATrialCannotReport) {
  const TemporaryFolder storage;
  const auto train = [](tune::Trial& trial) {
    const pid_t child = ::fork();
    if (child == 0) trial.report({{"loss", -1}});
    return 10.0 + status_of(child);
  };
  const tune::TrialResult trial =
      tune::run(connect(), tune::trainable(train), {}, {.storage = storage.path(), .quiet = true})
          .best();
  EXPECT_EQ(trial.iteration, 1);
  EXPECT_EQ(trial.metrics.at("loss"), 11);
}

}  // namespace
}  // namespace tuned::testing
