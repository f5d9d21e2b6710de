#include "runtime/client/connection/outcome.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <ranges>
#include <set>
#include <thread>

#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/cpu_loan.hpp"
#include "runtime/client/connection/kills.hpp"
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
  if (!limit) return Clock::time_point::max();
  const Clock::time_point now = Clock::now();
  return *limit < Clock::time_point::max() - now ? now + *limit : Clock::time_point::max();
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

/// What a worker's wait for some outcomes depends on, through all the work that feeds them.
struct Upstream {
  /// Each is lent the worker's CPUs. "" stands for the work that the worker has started.
  std::set<std::pair<detail::Connection*, std::string>> actors;
  proto::Blocked blocked;
  bool is_known = true;     ///< False where one may end for a reason that the head cannot see.
  bool may_change = false;  ///< Some of the work waits for other work.
};

Upstream upstream_of(std::span<const detail::Outcome* const> outcomes) {
  Upstream upstream;
  std::set<std::shared_ptr<runtime::Source>> seen;
  std::vector<std::shared_ptr<detail::Outcome>> inputs;
  const auto visit = [&](const detail::Outcome& outcome) {
    const std::shared_ptr<runtime::Source> source = outcome.source();
    upstream.actors.emplace(&outcome.connection(), source ? source->actor() : "");
    if (!seen.insert(source).second) return;
    if (!source || !source->add_awaited(upstream.blocked)) upstream.is_known = false;
    if (source) source->add_inputs(inputs);
  };
  for (const detail::Outcome* outcome : outcomes) {
    const detail::Connection::Lock lock = outcome->connection().lock();
    if (&outcome->connection() != &outcomes.front()->connection()) upstream.is_known = false;
    visit(*outcome);
    upstream.may_change = upstream.may_change || !inputs.empty() || outcome->work() != nullptr;
    while (!inputs.empty()) {
      const std::shared_ptr<detail::Outcome> input = std::move(inputs.back());
      inputs.pop_back();
      if (!input->has_ended()) visit(*input);
    }
  }
  upstream.may_change = upstream.may_change || !upstream.is_known;
  return upstream;
}

/// Lends the CPUs of a worker that polls an outcome repeatedly, since it is in effect waiting.
void on_poll(const detail::Outcome& outcome) {
  detail::Connection& connection = outcome.connection();
  if (connection.worker() == nullptr || !outcome.note_poll()) return;
  const detail::Connection::Lock lock = connection.lock();
  const std::shared_ptr<runtime::Source> source = outcome.source();
  if (connection.tables().polled.contains(source ? source->actor() : "")) return;
  for (const auto& [own, actor] : upstream_of(std::array{&outcome}).actors) {
    runtime::CpuLoan::lend_briefly(*own, actor);
  }
}

/// A worker's wait. False at the deadline.
bool wait_and_lend(runtime::Waiter& waiter, Outcomes outcomes, Clock::time_point deadline) {
  std::map<std::pair<detail::Connection*, std::string>, runtime::CpuLoan> loans;
  const runtime::CpuLoan* first_loan = nullptr;
  std::string told;
  for (bool is_long = false;; is_long = true) {
    Upstream upstream = upstream_of(outcomes);
    for (const auto& key : upstream.actors) {
      const runtime::CpuLoan& loan = loans.try_emplace(key, *key.first, key.second).first->second;
      if (first_loan == nullptr) first_loan = &loan;
    }
    if (is_long && first_loan != nullptr && deadline == Clock::time_point::max()) {
      if (!upstream.is_known) upstream.blocked.Clear();
      const std::string now = upstream.blocked.SerializeAsString();
      if (std::exchange(told, now) != now) first_loan->block(std::move(upstream.blocked));
    }
    const bool is_last = is_long && !upstream.may_change;
    const auto next = is_last ? deadline : std::min(deadline, Clock::now() + wait_before_blocked);
    if (waiter.wait_until(next)) return true;
    if (next == deadline) return false;
  }
}

void wait_for_first(Outcomes outcomes, Clock::time_point deadline) {
  const runtime::ContinuationPause pause;
  net::Loop& loop = outcomes.front()->connection().loop();
  const auto has_one_ended = [outcomes] {
    return std::ranges::any_of(outcomes, &detail::Outcome::has_ended);
  };
  const bool has_time =
      deadline == Clock::time_point::max() || deadline - Clock::now() > shortest_wait_to_help;
  if (has_time && loop.help_until(has_one_ended)) return;

  runtime::Waiter waiter(outcomes);
  const bool lends = runtime::ThisWorker::get() != nullptr;
  if (lends) {
    const Clock::time_point now = Clock::now();
    const auto grace = std::min<Clock::duration>(wait_before_lending, (deadline - now) / 2);
    if (waiter.wait_until(now + grace)) return;
  }
  if (!(lends ? wait_and_lend(waiter, outcomes, deadline) : waiter.wait_until(deadline))) {
    throw Error(ErrorCode::timed_out, "the result did not come in time. The work goes on.");
  }
}

}  // namespace

void runtime::notify_later(detail::Connection& connection, std::weak_ptr<Observer> observer) {
  connection.tables().observers_due.push_back(std::move(observer));
  if (std::exchange(connection.tables().will_notify, true)) return;
  connection.loop().post([&connection] {
    const detail::Connection::Lock lock = connection.lock();
    notify_observers(connection);
  });
}

void runtime::notify_observers(detail::Connection& connection) {
  detail::Connection::Tables& tables = connection.tables();
  tables.will_notify = true;
  // A queue and not a recursion, since an error may pass down a chain of any length.
  while (!tables.observers_due.empty()) {
    const std::shared_ptr<Observer> observer = tables.observers_due.front().lock();
    tables.observers_due.pop_front();
    if (observer) observer->on_outcome_ended();
  }
  tables.will_notify = false;
}

namespace detail {

Outcome::Extras& Outcome::own_extras() {
  Extras* own = extras_;
  if (own != nullptr) return *own;
  auto made = std::make_unique<Extras>();
  return extras_.compare_exchange_strong(own, made.get()) ? *made.release() : *own;
}

void Outcome::end(std::string value, std::optional<Error> error, Holds holds,
                  std::shared_ptr<runtime::StoredResult> stored) {
  std::unique_lock lock(mutex_);
  if (has_ended()) return;
  value_ = std::move(value);
  if (!holds.empty()) own_extras().holds = std::move(holds);
  if (error) own_extras().error = std::move(error);
  if (stored) own_extras().stored = std::move(stored);
  ended_.store(true, std::memory_order_release);
  for (runtime::Waiter* waiter : waiters_) waiter->wake();
  if (extras().observers.empty()) return;
  auto observers = std::exchange(own_extras().observers, {});
  lock.unlock();
  const Connection::Lock held = connection_.lock();
  for (auto& observer : observers) runtime::notify_later(connection_, std::move(observer));
}

void Outcome::add_observer(std::weak_ptr<runtime::Observer> observer) {
  if (const std::lock_guard lock(mutex_); !has_ended()) {
    return own_extras().observers.push_back(std::move(observer));
  }
  runtime::notify_later(connection_, std::move(observer));
}

void Outcome::settle(proto::Answer& answer, const std::string& who, const std::string& node) {
  if (answer.is_stored()) {
    auto stored = std::make_shared<runtime::StoredResult>();
    stored->origin = fmt::format("{} on {}", who, node);
    if (!runtime::parse(answer.value(), stored->ref)) {
      return fail({ErrorCode::invalid_argument, stored->origin + " sent an unreadable result."});
    }
    return end({}, std::nullopt, connection_.references().hold(answer.handles()),
               std::move(stored));
  }
  if (!answer.has_failure()) {
    return end(
        answer.value().empty() ? std::string() : std::move(*answer.mutable_value()), std::nullopt,
        answer.handles().empty() ? Holds() : connection_.references().hold(answer.handles()));
  }
  if (work() != nullptr && runtime::on_lost_argument(*work(), answer.lost_argument())) return;
  const Error error = runtime::from_proto(answer.failure());
  fail(
      {error.code(), fmt::format("{} on {}{}: {}", who, node,
                                 error.code() == ErrorCode::failed ? " threw" : "", error.what())});
}

std::string_view Outcome::value() const {
  if (const Error* failure = error()) throw Error(*failure);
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
  const bool had_ended = outcome.has_ended();
  if (had_ended && !outcome.stored()) return outcome.value();
  const Clock::time_point deadline = deadline_after(limit);
  if (!had_ended) wait_for_first(std::array{&outcome}, deadline);
  return outcome.stored() ? runtime::stored_value(outcome, deadline, had_ended) : outcome.value();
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

namespace {

/// Lets go of `lock` while it is in doubt.
bool withdraw_work(Outcome& outcome, Connection::Lock& lock) {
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

/// The end of the chain of continuations that have each returned a future, or null without one.
std::shared_ptr<Outcome> innermost_of(const Outcome& outcome) {
  std::shared_ptr<Outcome> innermost;
  std::set<const Outcome*> seen;  // They may have returned each other's.
  for (const Outcome* next = &outcome; !next->has_ended(); next = innermost.get()) {
    const std::shared_ptr<runtime::Source> source = next->source();
    std::shared_ptr<Outcome> inner = source ? source->stands_for() : nullptr;
    if (!inner || !seen.insert(next).second) break;
    innermost = std::move(inner);
  }
  return innermost;
}

}  // namespace

bool cancel(Outcome& outcome) {
  Connection::Lock lock = outcome.connection().lock();
  const std::shared_ptr<Outcome> inner = innermost_of(outcome);
  Outcome& work = inner ? *inner : outcome;
  if (!withdraw_work(work, lock)) return false;
  outcome.adopt(work);
  const std::shared_ptr<Outcome> kill = work.take_kill();
  lock.unlock();
  // Until the head has seen the worker exit, the task may still be running.
  return !kill || (runtime::await_kills({&kill, 1}) && kill->error() == nullptr);
}

Connection* connection_of(const Outcome& outcome) { return &outcome.connection(); }

}  // namespace detail
}  // namespace tuned
