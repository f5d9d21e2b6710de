// Future::then() and co_await.
#include <coroutine>
#include <future>

#include "runtime/client/connection/call_limit.hpp"
#include "tests/runtime/client/flow/samples.hpp"

namespace tuned::testing {
namespace {

struct Spinner {
  [[nodiscard]] int spin(const std::stop_token& stop, const std::filesystem::path& started) const {
    touch(started);
    return eventually([&] { return stop.stop_requested(); }, 4 * patience) ? nothing : 0;
  }
  [[nodiscard]] int ping() const { return nothing; }
  using Methods = tuned::Methods<&Spinner::spin, &Spinner::ping>;

  int nothing = -1;
};

class Then : public ::testing::Test {
 protected:
  Future<int> later(int value) { return once(cluster, folder / "go", value); }
  void let_go() { touch(folder / "go"); }

  const TemporaryFolder folder;
  const Cluster cluster = connect();
};

TEST_F(Then, RunsInTheCallerAndMayWaitAndStartWork) {
  auto bonus = std::make_unique<int>(10);
  const Future<int> sum = later(1).then([this, bonus = std::move(bonus)](int value) {
    EXPECT_FALSE(cluster.nodes().empty());
    return cluster.submit({}, successor, value).get() + *bonus;
  });
  const Future<int> flat =
      sum.then([this](int value) { return cluster.submit({}, successor, value); });
  const Future<int> process = flat.then([](int) {}).then([] { return ::getpid(); });
  const Future<int> fed = cluster.submit({}, successor, flat);
  let_go();
  EXPECT_EQ(fed.get(patience), 14);
  EXPECT_EQ(process.get(patience), ::getpid());
  const auto make_large = [this](int) { return cluster.submit({}, large, 'x'); };
  const auto size = [](const std::string& text) { return text.size(); };
  EXPECT_EQ(cluster.submit({}, size, fed.then(make_large)).get(patience), large_bytes);
  EXPECT_EQ(fed.then(make_large).then(size).get(patience), large_bytes);
}

TEST_F(Then, AnErrorSkipsItAndWhatItThrowsPassesOn) {
  const Future<int> input = cluster.submit({}, successor, 0);
  const Future<int> thrown = input.then([](int) -> int { throw std::domain_error("no luck"); });
  const Future<int> skipped = thrown.then([](int) {
    ADD_FAILURE() << "it ran";
    return 0;
  });
  EXPECT_TRUE(throws(ErrorCode::failed, "a continuation threw: no luck",
                     [&] { return cluster.submit({}, successor, skipped).get(patience); }));
  EXPECT_TRUE(throws(ErrorCode::not_found, "nobody", [&] {
    return input.then([this](int) { return cluster.find<Counter>("nobody"); }).get(patience);
  }));
  EXPECT_TRUE(throws(ErrorCode::invalid_argument, "empty",
                     [&] { return input.then([](int) { return Future<int>(); }).get(patience); }));
}

TEST_F(Then, ACancelledOneNeverRunsAndLetsGoOfItsCaptures) {
  const Future<int> input = later(1);
  auto capture = std::make_shared<int>();
  const std::weak_ptr<int> watched = capture;
  const Future<void> unwanted =
      input.then([capture = std::move(capture)](int) { ADD_FAILURE() << "it ran"; });
  EXPECT_TRUE(unwanted.cancel());
  EXPECT_TRUE(eventually([&] { return watched.expired(); }));
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { unwanted.get(); }));
  let_go();
  EXPECT_EQ(input.then(successor).get(patience), 2);
}

TEST_F(Then, CancellingGoesToTheFutureThatItHasReturned) {
  const auto spinner = cluster.spawn<Spinner>({});
  const Future<int> input = cluster.submit({}, successor, 0);
  const Future<int> outer = input.then([&](int) {
    return input.then([&](int) { return spinner.call<&Spinner::spin>(folder / "started"); });
  });
  ASSERT_TRUE(appears(folder / "started"));
  EXPECT_TRUE(eventually([&] { return outer.cancel(); }));  // The function may be just returning.
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { return outer.get(patience); }));
  EXPECT_EQ(spinner.call<&Spinner::ping>().get(patience), -1);
}

TEST_F(Then, ThoseThatWaitForAChannelHoldUpNoOther) {
  constexpr int senders = 600;
  const Channel<int> channel = cluster.channel<int>(1);
  const Future<int> input = later(1);
  std::vector<Future<void>> sent;
  sent.reserve(senders);
  for (int i = 0; i < senders; ++i) {
    sent.push_back(input.then([channel](int value) { channel.send(value); }));
  }
  const Future<int> total = input.then([channel](int) {
    int sum = 0;
    for (int i = 0; i < senders; ++i) sum += channel.receive().value_or(0);
    return sum;
  });
  let_go();
  EXPECT_EQ(total.get(patience), senders);
  get_all(sent, patience);
}

TEST_F(Then, AResultAboveTheLimitOnCallsCanBeAnArgument) {
  constexpr std::size_t bytes = runtime::max_call_bytes + 1;
  const Future<std::string> text =
      cluster.submit({}, successor, 0).then([](int) { return std::string(bytes, 't'); });
  const auto size = [](std::string_view given) { return given.size(); };
  const std::vector sizes{cluster.submit({}, size, text), cluster.submit({}, size, text)};
  EXPECT_EQ(get_all(sizes, 2 * patience), std::vector(2, bytes));
}

TEST_F(Then, EachMayWaitForALaterOne) {
  constexpr int count = 20;
  const Future<int> input = later(0);
  std::vector<Future<int>> steps(count);
  for (std::size_t i = 0; i < count; ++i) {
    steps[i] = input.then([&steps, i](int) { return i + 1 < count ? steps[i + 1].get() + 1 : 1; });
  }
  let_go();
  EXPECT_EQ(steps.front().get(patience), count);
}

TEST_F(Then, AChainOfAHundredThousandDoesNotRecurse) {
  Future<int> end = later(0);
  for (int i = 0; i < 100'000; ++i) end = end.then(successor);
  let_go();
  EXPECT_EQ(end.get(2 * patience), 100'000);
}

TEST_F(Then, MayCallTheActorWhoseCallWaitsForIt) {
  const auto counter = cluster.spawn<Counter>({});
  const Future<int> input =
      later(1).then([counter](int amount) { return counter.call<&Counter::add>(amount).get(); });
  const Future<int> total = counter.call<&Counter::add>(input);
  let_go();
  EXPECT_EQ(total.get(patience), 2);
}

/// The least that a user's coroutine library would have.
struct Coroutine {
  struct promise_type {  // NOLINT(*-identifier-naming)
    Coroutine get_return_object() { return {promise.get_future()}; }
    std::suspend_never initial_suspend() noexcept { return {}; }  // NOLINT(*-to-static)
    std::suspend_never final_suspend() noexcept { return {}; }    // NOLINT(*-to-static)
    void return_value(int value) { promise.set_value(value); }
    void unhandled_exception() { promise.set_exception(std::current_exception()); }

    std::promise<int> promise;
  };

  std::future<int> result;
};

Coroutine count_on(Actor<Counter> counter, Future<int> start, Future<int> slow,
                   std::filesystem::path called) {
  counter.call<&Counter::add>(slow);
  const int first = co_await start;
  const Future<int> total = counter.call<&Counter::add>(first);
  touch(called);
  co_await counter.call<&Counter::nap>();
  co_await start;
  co_return co_await total;
}

TEST_F(Then, ACoroutineAwaitsValuesAndErrorsAndItsCallsStayInOrder) {
  const auto counter = cluster.spawn<Counter>({});
  Coroutine counting =
      count_on(counter, later(1), once(cluster, folder / "called", 10), folder / "called");
  let_go();
  EXPECT_EQ(counting.result.get(), 11);

  const Future<int> cancelled = once(cluster, folder / "never", 0);
  Coroutine failing = count_on(counter, cancelled, later(0), folder / "called");
  cancelled.cancel();
  EXPECT_TRUE(throws(ErrorCode::cancelled, "", [&] { return failing.result.get(); }));
}

}  // namespace
}  // namespace tuned::testing
