#pragma once

#include <atomic>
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

class Waiter;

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
  /// The id of the actor that does the work, if one does.
  [[nodiscard]] virtual std::string actor() const { return {}; }
  /// Adds what its outcomes wait for, for deadlock detection. False where that is not known.
  [[nodiscard]] virtual bool add_awaited(proto::Blocked& /*blocked*/) const { return false; }
};

}  // namespace tuned::runtime

namespace tuned::detail {

/// The result or error of a call or task. It is set once; later ones are ignored. For any thread.
class Outcome {
 public:
  Outcome(Connection& connection, std::weak_ptr<runtime::Source> source)
      : connection_(connection), source_(std::move(source)) {}

  void succeed(std::string value) { end(std::move(value), std::nullopt); }
  void fail(Error error) { end({}, std::move(error)); }
  /// `who` and `node` name the code that threw, if it did.
  void settle(proto::Answer& answer, const std::string& who, const std::string& node);

  [[nodiscard]] bool has_ended() const { return ended_.load(std::memory_order_acquire); }
  /// Once it has ended. Throws its error.
  [[nodiscard]] std::string_view value() const;
  [[nodiscard]] Connection& connection() const { return connection_; }
  [[nodiscard]] std::shared_ptr<runtime::Source> source() const { return source_.lock(); }
  /// Once it has ended.
  [[nodiscard]] bool was_cancelled() const {
    return error_ && error_->code() == ErrorCode::cancelled;
  }

  // Under the connection's lock.

  /// Its source has passed the work on, as a pool does to an actor's channel.
  void pass_to(std::weak_ptr<runtime::Source> callee) { callee_ = std::move(callee); }
  /// The source that has the work now.
  [[nodiscard]] std::shared_ptr<runtime::Source> callee() const {
    return callee_.expired() ? source() : callee_.lock();
  }

  /// Records a poll that found no result, and returns whether there was an earlier one.
  [[nodiscard]] bool note_poll() const { return was_polled_.exchange(true); }

  void add_waiter(runtime::Waiter& waiter);
  void remove_waiter(runtime::Waiter& waiter);

 private:
  void end(std::string value, std::optional<Error> error, Holds holds = {});

  Connection& connection_;
  std::weak_ptr<runtime::Source> source_;
  std::atomic<bool> ended_ = false;
  mutable std::atomic<bool> was_polled_ = false;
  std::string value_;
  Holds holds_;  ///< For the handles in the value, which may be decoded at any time, and again.
  std::optional<Error> error_;
  std::mutex mutex_;
  std::vector<runtime::Waiter*> waiters_;
  std::weak_ptr<runtime::Source> callee_;
};

}  // namespace tuned::detail
