#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/proto/worker.pb.h"

namespace tuned::proto {
class Blocked;
}

namespace tuned::runtime {

class DependentWork;
struct Recipe;
class Waiter;

/// Follows the ends of outcomes. It is told under the connection's lock, and never from inside the
/// code that ends one, so it may start work and end other outcomes.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;
  virtual void on_outcome_ended() = 0;
};

/// Makes `observer` due. With the lock.
void notify_later(detail::Connection& connection, std::weak_ptr<Observer> observer);
/// Tells the observers that are due, and those that become due by that. With the lock.
void notify_observers(detail::Connection& connection);

/// A large result, which stays in the store of the node that made it. All but `ref` is under the
/// connection's lock.
struct StoredResult {
  proto::ObjectRef ref;
  std::string origin;                          ///< Names the work and its node.
  std::shared_ptr<Recipe> recipe;              ///< Null where it cannot be made again.
  std::shared_ptr<detail::Outcome> successor;  ///< Makes it again, once it is found to be lost.
  std::shared_ptr<detail::Outcome> fetch;      ///< While another thread brings it here.
  std::chrono::steady_clock::time_point fetch_due;
  std::shared_ptr<detail::ObjectHandle> object;  ///< Once it is here.
};

/// Brings a stored result here, or has it made again. Where `had_ended` before the caller began to
/// wait, a transfer gets its usual time even beyond `deadline`. Without the lock.
[[nodiscard]] std::string_view stored_value(detail::Outcome& outcome,
                                            std::chrono::steady_clock::time_point deadline,
                                            bool had_ended);
/// A worker could not get the object `id` for `work`. False where that is none of its inputs.
[[nodiscard]] bool on_lost_argument(DependentWork& work, const std::string& id);

class Continuations;

/// While one lives, the calling thread waits. If it runs a continuation, another may run meanwhile.
class ContinuationPause {
 public:
  ContinuationPause();
  ContinuationPause(const ContinuationPause&) = delete;
  ContinuationPause& operator=(const ContinuationPause&) = delete;
  ~ContinuationPause();

 private:
  Continuations* owner_;
};

/// What produces outcomes: a task queue, an actor's channel or a pool's.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  /// Stops the work behind `outcome`, which has not ended, where that is still possible.
  virtual bool withdraw(const detail::Outcome& outcome) = 0;
  /// Whether it is not yet known if the work behind `outcome` has begun, as in a batch of tasks.
  /// Only cancel() asks, so an actor's channel has the actor cancel the call meanwhile.
  [[nodiscard]] virtual bool is_in_doubt(const detail::Outcome& /*outcome*/) { return false; }
  /// The outcome whose result it only passes on, if there is one. Cancelling goes to that.
  [[nodiscard]] virtual std::shared_ptr<detail::Outcome> stands_for() const { return nullptr; }
  /// The id of the actor that does the work, if one does.
  [[nodiscard]] virtual std::string actor() const { return {}; }
  /// Adds what its outcomes wait for, for deadlock detection. False where that is not known.
  [[nodiscard]] virtual bool add_awaited(proto::Blocked& /*blocked*/) const { return false; }
  /// Adds the outcomes that have to end before its own work can go on.
  virtual void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& /*inputs*/) const {}
};

}  // namespace tuned::runtime

namespace tuned::detail {

/// The result or error of a call or task. It is set once; later ones are ignored. For any thread.
class Outcome {
 public:
  Outcome(Connection& connection, std::weak_ptr<runtime::Source> source)
      : connection_(connection), source_(std::move(source)) {}
  Outcome(const Outcome&) = delete;
  Outcome& operator=(const Outcome&) = delete;
  ~Outcome() { delete extras_.load(); }

  void succeed(std::string value, Holds holds = {}) {
    end(std::move(value), std::nullopt, std::move(holds));
  }
  void fail(Error error) { end({}, std::move(error)); }
  /// `who` and `node` name the code that threw, if it did.
  void settle(proto::Answer& answer, const std::string& who, const std::string& node);
  /// Ends as `other`, of the same connection, has.
  void adopt(const Outcome& other) {
    end(other.value_, other.extras().error, other.holds(), other.stored());
  }

  [[nodiscard]] bool has_ended() const { return ended_.load(std::memory_order_acquire); }
  /// Once it has ended. Throws its error. Empty for a stored result.
  [[nodiscard]] std::string_view value() const;
  // Likewise once it has ended.
  [[nodiscard]] const Error* error() const {
    const std::optional<Error>& failure = extras().error;
    return failure ? &*failure : nullptr;
  }
  [[nodiscard]] bool was_cancelled() const {
    return error() != nullptr && error()->code() == ErrorCode::cancelled;
  }
  [[nodiscard]] const Holds& holds() const { return extras().holds; }
  [[nodiscard]] const std::shared_ptr<runtime::StoredResult>& stored() const {
    return extras().stored;
  }

  [[nodiscard]] Connection& connection() const { return connection_; }

  // These need the connection's lock.
  [[nodiscard]] std::shared_ptr<runtime::Source> source() const { return source_.lock(); }
  void set_source(std::weak_ptr<runtime::Source> source) {
    source_ = std::move(source);
    if (extras_ != nullptr) own_extras().callee.reset();
  }
  /// Its source has passed the work on, as a pool does to an actor's channel.
  void pass_to(std::weak_ptr<runtime::Source> callee) { own_extras().callee = std::move(callee); }
  /// The source that has the work now.
  [[nodiscard]] std::shared_ptr<runtime::Source> callee() const {
    return extras().callee.expired() ? source() : extras().callee.lock();
  }
  /// Null unless its work has had to wait for futures, and has not ended.
  [[nodiscard]] runtime::DependentWork* work() const { return extras().work; }
  void set_work(runtime::DependentWork* work) { own_extras().work = work; }
  /// Source::withdraw() has killed its worker, and cancel() is to wait for that request_kill().
  void set_kill(std::shared_ptr<Outcome> kill) { own_extras().kill = std::move(kill); }
  [[nodiscard]] std::shared_ptr<Outcome> take_kill() { return std::move(own_extras().kill); }
  /// Null unless its value has been put in a store, as too large for an argument.
  [[nodiscard]] std::shared_ptr<Outcome>& stored_copy() { return own_extras().stored_copy; }
  /// The observer is told even if it has ended already.
  void add_observer(std::weak_ptr<runtime::Observer> observer);

  /// Records a poll that found no result, and returns whether there was an earlier one.
  [[nodiscard]] bool note_poll() const { return was_polled_.exchange(true); }

  void add_waiter(runtime::Waiter& waiter);
  void remove_waiter(runtime::Waiter& waiter);

 private:
  /// What a plain call has no use for. A program may have a million of those open.
  struct Extras {
    Holds holds;  ///< For the handles in the value, which may be decoded at any time, and again.
    std::optional<Error> error;
    std::weak_ptr<runtime::Source> callee;
    std::vector<std::weak_ptr<runtime::Observer>> observers;
    std::shared_ptr<runtime::StoredResult> stored;
    runtime::DependentWork* work = nullptr;
    std::shared_ptr<Outcome> kill;
    std::shared_ptr<Outcome> stored_copy;
  };

  [[nodiscard]] const Extras& extras() const {
    static const Extras* const none = new Extras();
    const Extras* own = extras_;
    return own != nullptr ? *own : *none;
  }
  /// Makes them where there are none yet. Any thread may be the first.
  [[nodiscard]] Extras& own_extras();
  void end(std::string value, std::optional<Error> error, Holds holds = {},
           std::shared_ptr<runtime::StoredResult> stored = {});

  Connection& connection_;
  std::weak_ptr<runtime::Source> source_;
  std::atomic<bool> ended_ = false;
  mutable std::atomic<bool> was_polled_ = false;
  std::string value_;
  std::mutex mutex_;
  std::vector<runtime::Waiter*> waiters_;
  std::atomic<Extras*> extras_ = nullptr;  ///< Owned.
};

}  // namespace tuned::detail
