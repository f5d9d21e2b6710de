// Dependent work and large results on several nodes, some of which are lost.
#include <sys/wait.h>

#include <csignal>

#include "tests/system/dataflow/dataflow.hpp"

namespace tuned::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using ::testing::ElementsAre;

std::string append(const fs::path& runs, std::string text, char letter) {
  std::ofstream(runs, std::ios::app) << letter;
  return text += letter;
}

std::string node_for(const std::string& /*one*/, const std::string& /*other*/) {
  return node_name();
}

struct Reader {
  std::string read(const std::string& text) { return seen += text.back(); }
  [[nodiscard]] std::string write() const { return large('w'); }
  using Methods = tuned::Methods<&Reader::read, &Reader::write>;

  std::string seen;
};

TEST_F(Dataflow, ALargeResultTravelsOnlyToWhoNeedsIt) {
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  const Whereabouts result(made);
  EXPECT_TRUE(made.ready());
  EXPECT_THAT(result.nodes(), ElementsAre("b"));
  EXPECT_EQ(cluster.submit(on_a, ending_of, made).get(patience), "x");
  EXPECT_THAT(result.nodes(), ElementsAre("a", "b"));
  EXPECT_TRUE(made.get() == large('x'));
  EXPECT_THAT(result.nodes(), ElementsAre("a", "b")) << "nothing has passed through the head";
}

TEST_F(Dataflow, ATaskRunsNearItsLargestInputsUnlessThatNodeIsBusy) {
  const auto larger = [] { return large('l') + large('l'); };
  const auto put_larger = [] { return connect().put(large('l') + large('l')); };
  for (const auto& [most, less] : {std::pair("a", "b"), std::pair("b", "a")}) {
    const TaskOptions there{.placement = {.node = most}};
    const Future<std::string> minor = cluster.submit({.placement = {.node = less}}, large, 'm');
    const Future<std::string> major = cluster.submit(there, larger);
    const Ref<std::string> object = cluster.submit(there, put_larger).get(patience);
    wait_all(std::array{minor, major}, patience);
    ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));
    EXPECT_EQ(cluster.submit({}, node_for, minor, major).get(patience), most);
    ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));
    EXPECT_EQ(cluster.submit({}, node_for, object, "").get(patience), most);
    ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));
    EXPECT_EQ(cluster.submit({}, node_for, cluster.submit(there, larger), "").get(patience), most);
  }

  const Future<std::string> made = cluster.submit(on_a, large, 'x');
  EXPECT_EQ(cluster.submit(far(0), node_for, made, "").get(patience), "b");
  const auto occupy = [](const std::string& /*text*/, const fs::path& place) {
    touch(place / node_name());
    return appears(place / "go");
  };
  const Future<std::string> other = cluster.submit(on_a, large, 'y');
  wait_all(std::array{other}, patience);
  ASSERT_TRUE(eventually([&] { return is_idle(cluster); }));
  const Future<bool> busy = cluster.submit({}, occupy, other, folder.path());
  ASSERT_TRUE(appears(folder / "a"));
  EXPECT_EQ(cluster.submit({}, node_for, other, "").get(patience / 2), "b");
  touch(folder / "go");
  EXPECT_TRUE(busy.get(patience));
}

TEST_F(Dataflow, ALostResultIsMadeAgainThroughItsFreedInputsAsOftenAsAllowed) {
  const auto small = cluster.submit({}, [] { return 'c'; });
  Future<std::string> end = cluster.submit(far(1), begin_with, runs, 'a');
  end = cluster.submit(far(1), append, runs, end, 'b');
  end = cluster.submit(far(1), append, runs, end, small);
  wait_all(std::array{end}, patience);
  lose("b", "c");
  const std::array readers{cluster.submit(far(0), ending_of, end),
                           cluster.submit(far(0), ending_of, end)};
  EXPECT_THAT(get_all(readers, patience), ::testing::Each("abc"));
  EXPECT_EQ(runs_so_far(), "abcabc");
  lose("c", "d");
  EXPECT_TRUE(throws(ErrorCode::outcome_unknown, "max_retries", [&] { return end.get(patience); }));
  EXPECT_EQ(runs_so_far(), "abcabc");
}

TEST_F(Dataflow, GetAndCallsInOrderWaitForALostResultToBeMadeAgain) {
  const auto reader = cluster.spawn<Reader>({.placement = {.node = "a"}});
  const Future<std::string> got = cluster.submit(far(1), large, 'g');
  const Future<std::string> passed = cluster.submit(far(1), large, 'p');
  const Future<std::string> pooled = cluster.submit(far(1), large, 'o');
  wait_all(std::array{got, passed, pooled}, patience);
  lose("b", "c");
  reader.call<&Reader::read>(passed);
  EXPECT_EQ(reader.call<&Reader::read>("q").get(patience), "pq");
  EXPECT_EQ(cluster.spawn_pool<Reader>({}).call<&Reader::read>(pooled).get(patience), "o");
  EXPECT_TRUE(got.get() == large('g'));
}

TEST_F(Dataflow, WhatCannotBeMadeAgainSaysWhyAndWhatWasSmallOrFetchedStays) {
  const auto reader = cluster.spawn<Reader>({.placement = {.node = "b"}});
  const Future<std::string> of_method = reader.call<&Reader::write>();
  const Future<std::string> of_task = cluster.submit(far(0), begin_with, runs, 'a');
  const Future<std::string> of_freed =
      cluster.submit(far(5), append, runs, cluster.submit(far(0), large, 'x'), 'b');
  const Future<std::string> fetched = cluster.submit(far(0), large, 'f');
  const Future<std::string> small =
      cluster.submit(far(0), [] { return std::string(1'000'000, 's'); });
  wait_all(std::array{of_method, of_task, of_freed, small}, patience);
  ASSERT_TRUE(fetched.get(patience) == large('f'));
  lose("b", "c");
  const auto is_lost = [&](const Future<std::string>& future, const char* words) {
    return throws(ErrorCode::outcome_unknown, words, [&] { return future.get(patience); });
  };
  EXPECT_TRUE(is_lost(of_method, "Reader on b (2 MiB) was lost with its node"));
  EXPECT_TRUE(is_lost(of_task, "task on b (2 MiB) was lost with its node"));
  EXPECT_TRUE(is_lost(cluster.submit({}, ending_of, of_task), "was lost with its node"));
  EXPECT_TRUE(is_lost(of_freed, "an input of its task has been freed"));
  EXPECT_EQ(runs_so_far().size(), 2U);
  EXPECT_TRUE(fetched.get(0s) == large('f'));
  EXPECT_EQ(small.get(0s).size(), 1'000'000U);
}

TEST_F(Dataflow, ADrainLosesNoResult) {
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  wait_all(std::array{made}, patience);
  daemons.daemon("b").signal(SIGTERM);
  ASSERT_EQ(daemons.daemon("b").wait(), 0);
  EXPECT_EQ(cluster.submit({}, ending_of, made).get(patience), "x");
  EXPECT_TRUE(made.get(patience) == large('x'));
}

TEST_F(Dataflow, ALimitEndsTheWaitForAFrozenNodesResult) {
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  wait_all(std::array{made}, patience);
  daemons.daemon("b").signal(SIGSTOP);
  siginfo_t stopped{};  // Its threads run on until the kernel has stopped them all.
  ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(daemons.daemon("b").pid()), &stopped, WSTOPPED), 0);
  EXPECT_TRUE(throws(ErrorCode::timed_out, "", [&] { return made.get(10ms); }));
  daemons.daemon("b").signal(SIGCONT);
  EXPECT_TRUE(made.get(patience) == large('x'));
}

TEST_F(Dataflow, WaitingWorkAndResultsLastThroughARestartOfTheHead) {
  const Future<std::string> made = cluster.submit(far(0), large, 'x');
  wait_all(std::array{made}, patience);
  const auto wait = [](const fs::path& place) {
    touch(place / "started");
    return appears(place / "go") ? 40 : 0;
  };
  const Future<int> input = cluster.submit(on_a, wait, folder.path());
  const auto counter = cluster.spawn<Counter>({.placement = {.node = "a"}}, input);
  const Future<int> sum = counter.call<&Counter::add>(2);
  ASSERT_TRUE(appears(folder / "started"));
  daemons.kill("head");
  daemons.restart_head();
  touch(folder / "go");
  EXPECT_EQ(sum.get(patience), 42);
  EXPECT_TRUE(made.get(patience) == large('x'));
}

TEST_F(Dataflow, AnActorEndsIfItsCreatorDoesBeforeItsArgumentsCome) {
  const auto create = [](const fs::path& never) {
    return std::pair(
        connect().spawn<Counter>({.name = "orphan", .detached = true}, once(connect(), never, 0)),
        ::getpid());
  };
  const auto [counter, creator] = cluster.submit(on_a, create, folder / "never").get(patience);
  const Future<int> call = counter.call<&Counter::add>(1);
  EXPECT_FALSE(cluster.actors().at(0).alive);
  ::kill(creator, SIGKILL);
  EXPECT_TRUE(throws(ErrorCode::unavailable, "creator ended", [&] { return call.get(patience); }));
}

TEST_F(Dataflow, LosingTheHeadForGoodEndsAllThatWaits) {
  TestCluster doomed({{.name = "a"}});
  ::setenv("TUNED_HEAD_TIMEOUT", "0", 1);
  const Cluster other = connect(doomed.ticket());
  ::unsetenv("TUNED_HEAD_TIMEOUT");
  const Future<int> input = once(other, folder / "never", 0);
  const std::array waiting{other.submit({}, successor, input), input.then(successor),
                           other.spawn<Counter>({}, input).call<&Counter::add>(1),
                           cluster.submit({}, successor, input)};
  doomed.kill("head");
  wait_all(waiting, patience);
  for (const Future<int>& future : waiting) EXPECT_THROW(future.get(), Error);
  doomed.kill("a");  // Without its head, it would take long to drain.
}

TEST_F(Dataflow, AFutureOfAnotherClusterIsAnArgumentToo) {
  const TestCluster more({{.name = "z"}});
  const Cluster other = connect(more.ticket());
  EXPECT_EQ(cluster.submit({}, ending_of, other.submit({}, large, 'z')).get(patience), "z");
  const auto cross = [&other](int value) { return other.submit({}, successor, value); };
  EXPECT_EQ(cluster.submit({}, successor, 0).then(cross).get(patience), 2);
}

}  // namespace
}  // namespace tuned::testing
