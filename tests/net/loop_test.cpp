#include "net/loop.hpp"

#include <gtest/gtest.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>
#include <string>

#include "net/fd.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

TEST(Loop, RunsWhatWasPostedBeforeStopInOrder) {
  Loop loop;
  std::string order;
  loop.post([&] { order += loop.is_current() ? 'a' : '?'; });
  loop.post([&] { order += 'b'; });
  loop.stop();
  loop.run();
  EXPECT_EQ(order, "ab");
  EXPECT_FALSE(loop.is_current());
}

TEST(Loop, TimersFireByDeadlineUnlessCancelled) {
  Loop loop;
  std::string order;
  const Loop::TimerId far = loop.after(Loop::Clock::duration::max(), [&] { order += '?'; });
  loop.after(0ms, [&] { order += 'a'; });
  loop.cancel(loop.after(1ms, [&] { order += '?'; }));
  loop.after(5ms, [&] {
    order += 'b';
    loop.stop();
  });
  loop.run();
  loop.cancel(far);
  EXPECT_EQ(order, "ab");
}

TEST(Loop, AnEventIsNotGivenToALaterFileWithTheSameNumber) {
  Loop loop;
  std::array ready{Fd(eventfd(1, EFD_CLOEXEC)), Fd(eventfd(1, EFD_CLOEXEC))};
  int calls = 0;
  const auto replace_both = [&](std::uint32_t) {
    ++calls;
    for (Fd& fd : ready) {
      loop.unwatch(fd.get());
      fd = {};
      fd = Fd(eventfd(0, EFD_CLOEXEC));
      loop.watch(fd.get(), EPOLLIN, [&](std::uint32_t) { ++calls; });
    }
  };
  for (const Fd& fd : ready) loop.watch(fd.get(), EPOLLIN, replace_both);
  loop.run_once();
  EXPECT_EQ(calls, 1);
}

TEST(LoopThread, WakesForEveryCallAndPassesOnWhatItThrows) {
  LoopThread thread("test");
  int calls = 0;
  for (int round = 0; round < 2000; ++round) thread.call([&] { ++calls; });
  EXPECT_EQ(calls, 2000);
  EXPECT_THROW(thread.call([] { throw std::out_of_range("thrown"); }), std::out_of_range);
}

TEST(LoopThread, LeavesSignalsToTheUsersThreads) {
  sigset_t blocked;
  LoopThread("test").call([&] { pthread_sigmask(SIG_BLOCK, nullptr, &blocked); });
  EXPECT_EQ(sigismember(&blocked, SIGINT), 1);
  EXPECT_EQ(sigismember(&blocked, SIGSEGV), 0);
}

}  // namespace
}  // namespace tuned::net
