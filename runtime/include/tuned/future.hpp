#pragma once

#include <chrono>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <tuned/detail/bridge.hpp>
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
  /// Throws `timed_out` after `limit`; the work goes on, and get() may be called again.
  T get(Duration limit) const { return wait(limit); }

  /// Whether it has ended, so that get() would not wait.
  [[nodiscard]] bool ready() const { return detail::has_ended(outcome()); }

  /// Ends it with `cancelled`. Waiting work never runs, a running task's worker is killed, and a
  /// running method that takes a std::stop_token is asked to stop. False where it is too late, or
  /// the worker does not answer within 5 s.
  bool cancel() const { return detail::cancel(outcome()); }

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
  tuned::wait_all(futures, limit);
  if constexpr (std::is_void_v<T>) {
    for (const auto& future : futures) future.get();
  } else {
    std::vector<T> values;
    values.reserve(static_cast<std::size_t>(std::ranges::distance(futures)));
    for (const auto& future : futures) values.push_back(future.get());
    return values;
  }
}

}  // namespace tuned
