#include "runtime/client/connection/outcome.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <list>
#include <ranges>
#include <set>
#include <thread>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/cpu_loan.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace {

using Clock = std::chrono::steady_clock;
using Outcomes = std::span<detail::Outcome* const>;

// Most calls end sooner, and lending a worker's CPUs costs two messages to the head.
constexpr std::chrono::microseconds wait_before_lending{500};
constexpr std::chrono::milliseconds shortest_wait_to_help{2};
constexpr std::chrono::milliseconds wait_before_blocked{500};
// How long cancel() waits to learn whether work has begun. A frozen worker never says.
constexpr std::chrono::seconds longest_doubt{5};
constexpr std::chrono::microseconds pause_in_doubt{200};

Clock::time_point deadline_after(detail::Limit limit) {
  const Clock::time_point now = Clock::now();
  return limit && *limit < Clock::time_point::max() - now ? now + *limit : Clock::time_point::max();
}

}  // namespace

/// One thread's wait for the first of several outcomes.
class runtime::Waiter {
 public:
  explicit Waiter(Outcomes outcomes) : outcomes_(outcomes) {
    for (detail::Outcome* outcome : outcomes_) outcome->add_waiter(*this);
  }
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter() {
    for (detail::Outcome* outcome : outcomes_) outcome->remove_waiter(*this);
  }

  void wake() {
    {
      const std::lock_guard lock(mutex_);
      woken_ = true;
    }
    changed_.notify_one();
  }

  bool wait_until(Clock::time_point deadline) {
    std::unique_lock lock(mutex_);
    if (deadline != Clock::time_point::max()) {
      return changed_.wait_until(lock, deadline, [this] { return woken_; });
    }
    changed_.wait(lock, [this] { return woken_; });
    return true;
  }

 private:
  Outcomes outcomes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
};

namespace {

/// Lends the CPUs of a worker that polls an outcome repeatedly, since it is in effect waiting.
void on_poll(const detail::Outcome& outcome) {
  detail::Connection& connection = outcome.connection();
  if (connection.worker() == nullptr || !outcome.note_poll()) return;
  const detail::Connection::Lock lock = connection.lock();
  const std::shared_ptr<runtime::Source> source = outcome.source();
  runtime::CpuLoan::lend_briefly(connection, source ? source->actor() : "");
}

/// What `outcomes` wait for. Nothing where one may end for a reason that the head cannot see.
std::optional<proto::Blocked> awaited_by(Outcomes outcomes) {
  detail::Connection& connection = outcomes.front()->connection();
  const detail::Connection::Lock lock = connection.lock();
  proto::Blocked awaited;
  std::set<std::shared_ptr<runtime::Source>> sources;
  for (const detail::Outcome* outcome : outcomes) {
    if (&outcome->connection() != &connection) return std::nullopt;
    const auto [source, is_new] = sources.insert(outcome->source());
    if (is_new && (!*source || !(*source)->add_awaited(awaited))) return std::nullopt;
  }
  return awaited;
}

void wait_for_first(Outcomes outcomes, Clock::time_point deadline) {
  net::Loop& loop = outcomes.front()->connection().loop();
  const auto has_one_ended = [outcomes] {
    return std::ranges::any_of(outcomes, &detail::Outcome::has_ended);
  };
  const bool has_time =
      deadline == Clock::time_point::max() || deadline - Clock::now() > shortest_wait_to_help;
  if (has_time && loop.help_until(has_one_ended)) return;

  runtime::Waiter waiter(outcomes);
  std::list<runtime::CpuLoan> loans;
  if (runtime::ThisWorker::get() != nullptr) {
    const Clock::time_point now = Clock::now();
    const auto grace = std::min<Clock::duration>(wait_before_lending, (deadline - now) / 2);
    if (waiter.wait_until(now + grace)) return;
    std::set<std::pair<detail::Connection*, std::string>> awaited;
    for (const detail::Outcome* outcome : outcomes) {
      const std::shared_ptr<runtime::Source> source = outcome->source();
      awaited.emplace(&outcome->connection(), source ? source->actor() : "");
    }
    for (const auto& [connection, actor] : awaited) loans.emplace_back(*connection, actor);
    if (deadline == Clock::time_point::max()) {
      if (waiter.wait_until(now + wait_before_blocked)) return;
      if (std::optional<proto::Blocked> blocked = awaited_by(outcomes)) {
        loans.front().block(std::move(*blocked));
      }
    }
  }
  if (!waiter.wait_until(deadline)) {
    throw Error(ErrorCode::timed_out, "the result did not come in time. The work goes on.");
  }
}

}  // namespace

namespace detail {

void Outcome::end(std::string value, std::optional<Error> error, Holds holds) {
  const std::lock_guard lock(mutex_);
  if (has_ended()) return;
  value_ = std::move(value);
  holds_ = std::move(holds);
  error_ = std::move(error);
  ended_.store(true, std::memory_order_release);
  for (runtime::Waiter* waiter : waiters_) waiter->wake();
}

void Outcome::settle(proto::Answer& answer, const std::string& who, const std::string& node) {
  if (!answer.has_failure()) {
    return end(
        answer.value().empty() ? std::string() : std::move(*answer.mutable_value()), std::nullopt,
        answer.handles().empty() ? Holds() : connection_.references().hold(answer.handles()));
  }
  const Error error = runtime::from_proto(answer.failure());
  fail(
      {error.code(), fmt::format("{} on {}{}: {}", who, node,
                                 error.code() == ErrorCode::failed ? " threw" : "", error.what())});
}

std::string_view Outcome::value() const {
  if (error_) throw Error(*error_);
  return value_;
}

void Outcome::add_waiter(runtime::Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  if (has_ended()) waiter.wake();
  waiters_.push_back(&waiter);
}

void Outcome::remove_waiter(runtime::Waiter& waiter) {
  const std::lock_guard lock(mutex_);
  std::erase(waiters_, &waiter);
}

std::string_view await(Outcome& outcome, Limit limit) {
  if (!outcome.has_ended()) wait_for_first(std::array{&outcome}, deadline_after(limit));
  return outcome.value();
}

std::size_t await_any(Outcomes outcomes, Limit limit) {
  const auto first = [outcomes] { return std::ranges::find_if(outcomes, &Outcome::has_ended); };
  if (first() == outcomes.end()) wait_for_first(outcomes, deadline_after(limit));
  return static_cast<std::size_t>(first() - outcomes.begin());
}

void await_all(Outcomes outcomes, Limit limit) {
  const Clock::time_point deadline = deadline_after(limit);
  // The last tends to end last, so this thread is woken once and not for each.
  for (Outcome* outcome : std::views::reverse(outcomes)) {
    if (!outcome->has_ended()) wait_for_first(std::array{outcome}, deadline);
  }
}

bool has_ended(const Outcome& outcome) {
  if (!outcome.has_ended()) on_poll(outcome);
  return outcome.has_ended();
}

bool cancel(Outcome& outcome) {
  Connection::Lock lock = outcome.connection().lock();
  const std::shared_ptr<runtime::Source> source = outcome.callee();
  if (outcome.has_ended() || !source) return false;
  for (const auto end = Clock::now() + longest_doubt; source->is_in_doubt(outcome);) {
    if (Clock::now() > end) return false;
    lock.unlock();
    std::this_thread::sleep_for(pause_in_doubt);
    lock.lock();
  }
  if (outcome.has_ended()) return outcome.was_cancelled();
  if (!source->withdraw(outcome)) return false;
  outcome.fail({ErrorCode::cancelled, "the work was cancelled."});
  return true;
}

Connection* connection_of(const Outcome& outcome) { return &outcome.connection(); }

}  // namespace detail
}  // namespace tuned
