#pragma once

#include <chrono>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <tuned/detail/bridge.hpp>
#include <tuned/detail/futures.hpp>
#include <tuned/detail/handles.hpp>
#include <tuned/detail/values.hpp>
#include <tuned/error.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace tuned {

using Duration = std::chrono::nanoseconds;

/// A result on its way. Every future ends, with a value or an Error. Copies share one result, and
/// any thread may use them. Dropping a future does not stop its work.
///
/// It can be an argument wherever its value, or a Ref to that, can. The work then waits for it
/// without holding resources, and ends with its Error if it has one. A result above 1 MiB stays on
/// the node that made it, until some work or get() needs it.
template <class T>
class Future {
 public:
  /// An empty future. Using it throws `invalid_argument`.
  Future() = default;
  explicit Future(std::shared_ptr<detail::Outcome> outcome) : handle_(std::move(outcome)) {}
  /// False for an empty future.
  explicit operator bool() const noexcept { return handle_ != nullptr; }

  /// Waits, then returns a fresh copy of the value or throws the Error, as often as it is called.
  /// A worker that waits here lends its CPUs to the work that it waits for.
  T get() const { return wait(std::nullopt); }
  /// Throws `timed_out` after `limit`; the work goes on, and get() may be called again. The
  /// transfer of a large result that had ended before may take longer, so that ready() can be
  /// relied on.
  T get(Duration limit) const { return wait(limit); }

  /// Whether it has ended, so that get() would not wait for the work.
  [[nodiscard]] bool ready() const { return detail::has_ended(outcome()); }

  /// Ends it with `cancelled`. Waiting work never runs, a running task's worker is killed, and a
  /// running method that takes a std::stop_token is asked to stop. False where it is too late, or
  /// the worker does not answer within 5 s.
  bool cancel() const { return detail::cancel(outcome()); }

  /// Calls `function` with the value, on another thread of this process, and gives the future of
  /// what it returns, which must be able to travel. A future that it returns stands for its value.
  /// It may wait, and start work. An Error skips it and passes on; so does one that it throws.
  template <class F>
  auto then(F function) const {
    if constexpr (detail::Continues<T, F>) {
      using Then = detail::Then<T, F>;
      detail::use(handle_, "Future");
      return Future<detail::Awaited<typename Then::Returned>>(
          detail::continue_after(handle_, Then{*this, std::make_shared<F>(std::move(function))}));
    } else {
      detail::explain_continuation<T, F>();
      return Future<void>();
    }
  }

  /// As get(), in a coroutine. Unless it has ended, the coroutine goes on where then() would run.
  detail::Awaiter<T> operator co_await() const { return {*this}; }

 private:
  friend detail::Access;

  [[nodiscard]] detail::Outcome& outcome() const { return detail::use(handle_, "Future"); }

  [[nodiscard]] T wait(detail::Limit limit) const {
    [[maybe_unused]] const std::string_view bytes = detail::await(outcome(), limit);
    if constexpr (!std::is_void_v<T>) {
      return detail::decode<T>(bytes, detail::connection_of(*handle_));
    }
  }

  std::shared_ptr<detail::Outcome> handle_;
};

namespace detail {
template <class Futures>
std::vector<Outcome*> outcomes_of(const Futures& futures) {
  std::vector<Outcome*> outcomes;
  outcomes.reserve(static_cast<std::size_t>(std::ranges::distance(futures)));
  for (const auto& future : futures) outcomes.push_back(&use(Access::of(future), "Future"));
  return outcomes;
}
}  // namespace detail

// `futures` is any container of futures. After `limit` these throw `timed_out`; the work goes on.

/// Waits until one has ended, with a value or an Error, and returns its index. Throws
/// `invalid_argument` where there are none.
template <class Futures>
[[nodiscard]] std::size_t wait_any(const Futures& futures, std::optional<Duration> limit = {}) {
  const std::vector<detail::Outcome*> outcomes = detail::outcomes_of(futures);
  if (outcomes.empty()) {
    throw Error(ErrorCode::invalid_argument, "wait_any() needs at least one future, but got none.");
  }
  return detail::await_any(outcomes, limit);
}

/// Waits until all have ended. It throws none of their Errors: ask each with get().
template <class Futures>
void wait_all(const Futures& futures, std::optional<Duration> limit = {}) {
  const std::vector<detail::Outcome*> outcomes = detail::outcomes_of(futures);
  if (!outcomes.empty()) detail::await_all(outcomes, limit);
}

/// Waits until all have ended, then returns a std::vector of their values in order (nothing for
/// futures of void), or throws the Error of the first in the container that has one.
template <class Futures>
auto get_all(const Futures& futures, std::optional<Duration> limit = {}) {
  using T = decltype(std::begin(futures)->get());
  const auto start = std::chrono::steady_clock::now();
  tuned::wait_all(futures, limit);
  if constexpr (std::is_void_v<T>) {
    for (const auto& future : futures) future.get();
  } else {
    std::vector<T> values;
    values.reserve(static_cast<std::size_t>(std::ranges::distance(futures)));
    for (const auto& future : futures) {
      // The limit also covers a large result that is lost, and has to be made again.
      values.push_back(limit ? future.get(*limit - (std::chrono::steady_clock::now() - start))
                             : future.get());
    }
    return values;
  }
}

}  // namespace tuned
