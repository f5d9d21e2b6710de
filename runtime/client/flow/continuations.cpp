#include "runtime/client/flow/continuations.hpp"

#include <algorithm>
#include <atomic>

#include "runtime/base/child/forks.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"

namespace tuned::runtime {
namespace {

/// Each keeps its thread, so further ones are replaced only as slowly as those that compute.
constexpr int max_paused_runners = 4096;

/// How long the queue may stand still. It grows with the threads, so that long computations, which
/// more threads would not help, do not start them without end.
std::chrono::microseconds patience_with(int runners) {
  return std::chrono::milliseconds(1) + runners * std::chrono::microseconds(250);
}

std::uint64_t new_call_order() {
  static std::atomic<std::uint64_t> last = 0;
  return ++last;
}

thread_local std::uint64_t continuations_order = 0;  ///< 0 outside a continuation.
thread_local Continuations* runner_of = nullptr;

Error program_is_ending() {
  return {ErrorCode::unavailable, "the program is ending, and runs no more continuations."};
}

}  // namespace

/// Members but run() need the connection's lock.
class Continuations::Continuation final : public Source,
                                          public Observer,
                                          public std::enable_shared_from_this<Continuation> {
 public:
  Continuation(Continuations& owner, detail::Step step, std::uint64_t order)
      : owner_(owner), step_(std::move(step)), order_(order) {}

  const std::shared_ptr<detail::Outcome>& start(std::shared_ptr<detail::Outcome> input) {
    outcome_ = std::make_shared<detail::Outcome>(owner_.connection_, weak_from_this());
    listed_ = owner_.open_.insert(owner_.open_.end(), shared_from_this());
    awaited_ = std::move(input);
    awaited_->has_ended() ? on_outcome_ended() : awaited_->add_observer(weak_from_this());
    return outcome_;
  }

  void on_outcome_ended() override {
    if (stage_ == Stage::waiting) {
      stage_ = Stage::queued;
      awaited_.reset();
      owner_.enqueue(shared_from_this());
    } else if (stage_ == Stage::following && awaited_->has_ended()) {
      outcome_->adopt(*awaited_);
      finish();
    }
  }

  bool withdraw(const detail::Outcome& /*outcome*/) override {
    if (stage_ == Stage::running) return false;
    // A runner drops the function, since destructors of the user's must not run under the lock.
    stage_ == Stage::following ? finish() : on_outcome_ended();
    return true;
  }
  [[nodiscard]] std::shared_ptr<detail::Outcome> stands_for() const override {
    return stage_ == Stage::following ? awaited_ : nullptr;
  }
  [[nodiscard]] bool add_awaited(proto::Blocked& /*blocked*/) const override {
    return awaited_ != nullptr;
  }
  void add_inputs(std::vector<std::shared_ptr<detail::Outcome>>& inputs) const override {
    if (awaited_) inputs.push_back(awaited_);
  }

  /// Lets go of `lock` while the user's code runs.
  void run(detail::Connection::Lock& lock) {
    stage_ = Stage::running;
    lock.unlock();
    detail::StringSink result;
    std::shared_ptr<detail::Outcome> next;
    const std::optional<Error> error = outcome_->has_ended() ? std::nullopt : call(result, next);
    step_ = nullptr;
    lock.lock();
    if (next) {
      stage_ = Stage::following;
      awaited_ = std::move(next);
      return awaited_->add_observer(weak_from_this());
    }
    error ? outcome_->fail(*error) : outcome_->succeed(result.take(), std::move(result.holds()));
    finish();
  }

  void refuse() { outcome_->fail(program_is_ending()); }

 private:
  enum class Stage { waiting, queued, running, following, ended };

  std::optional<Error> call(detail::Sink& result, std::shared_ptr<detail::Outcome>& next) {
    std::optional<Error> failed;
    continuations_order = order_;
    try {
      next = step_(result);
      if (next == outcome_) {
        next.reset();
        throw Error(ErrorCode::invalid_argument, "a continuation returned its own future.");
      }
      if (next) next = bring_to(owner_.connection_, std::move(next));
    } catch (const Error& error) {
      failed = error;
    } catch (const std::exception& error) {
      failed.emplace(ErrorCode::failed, std::string("a continuation threw: ") + error.what());
    } catch (...) {
      failed.emplace(ErrorCode::failed, "a continuation threw what is no std::exception.");
    }
    continuations_order = 0;
    end_if_forked(failed.has_value());
    return failed;
  }

  void finish() {
    stage_ = Stage::ended;
    awaited_.reset();
    owner_.open_.erase(listed_);
  }

  Continuations& owner_;
  detail::Step step_;
  std::uint64_t order_;
  Stage stage_ = Stage::waiting;
  std::shared_ptr<detail::Outcome> awaited_;  ///< The input, or the future that the step returned.
  std::shared_ptr<detail::Outcome> outcome_;
  std::list<std::shared_ptr<Continuation>>::iterator listed_;
};

std::shared_ptr<detail::Outcome> Continuations::add(std::shared_ptr<detail::Outcome> input,
                                                    detail::Step step, std::uint64_t order) {
  const auto continuation = std::make_shared<Continuation>(*this, std::move(step), order);
  const detail::Connection::Lock lock = connection_.lock();
  return continuation->start(std::move(input));
}

void Continuations::stop() {
  const detail::Connection::Lock lock = connection_.lock();
  is_stopped_ = true;
  for (const auto& continuation : std::exchange(queue_, {})) continuation->refuse();
}

void Continuations::enqueue(std::shared_ptr<Continuation> continuation) {
  if (is_stopped_) return continuation->refuse();
  queue_.push_back(std::move(continuation));
  serve_queue();
}

int Continuations::active_runners() const {
  return runners_ - std::min(paused_, max_paused_runners);
}

void Continuations::serve_queue() {
  const bool is_unserved = active_runners() == 0;
  if (is_unserved) add_runner();
  if (!is_unserved || queue_.size() > 1) watch_queue();
}

void Continuations::add_runner() {
  ++runners_;
  connection_.run_aside([this] { run_queued(); });
}

void Continuations::run_queued() {
  detail::Connection::Lock lock = connection_.lock();
  runner_of = this;
  while (!queue_.empty()) {
    const std::shared_ptr<Continuation> next = std::move(queue_.front());
    queue_.pop_front();
    ++begun_;
    next->run(lock);
    notify_observers(connection_);
  }
  runner_of = nullptr;
  --runners_;
}

void Continuations::watch_queue() {
  if (std::exchange(is_watching_, true)) return;
  const auto look = [this, begun = begun_] {
    const detail::Connection::Lock lock = connection_.lock();
    is_watching_ = false;
    if (queue_.empty()) return;
    if (begun_ == begun) add_runner();
    watch_queue();
  };
  net::Loop& loop = connection_.loop();
  loop.post([&loop, look, delay = patience_with(active_runners())] { loop.after(delay, look); });
}

ContinuationPause::ContinuationPause() : owner_(runner_of) {
  if (owner_ == nullptr) return;
  const detail::Connection::Lock lock = owner_->connection_.lock();
  ++owner_->paused_;
  if (!owner_->queue_.empty()) owner_->serve_queue();
}

ContinuationPause::~ContinuationPause() {
  if (owner_ == nullptr) return;
  const detail::Connection::Lock lock = owner_->connection_.lock();
  --owner_->paused_;
}

std::uint64_t call_order() {
  thread_local const std::uint64_t threads_order = new_call_order();
  return is_in_continuation() ? continuations_order : threads_order;
}

bool is_in_continuation() { return continuations_order != 0; }

std::shared_ptr<detail::Outcome> bring_to(detail::Connection& connection,
                                          std::shared_ptr<detail::Outcome> outcome) {
  if (&outcome->connection() == &connection) return outcome;
  auto copy = std::make_shared<detail::Outcome>(connection, std::weak_ptr<Source>());
  detail::resume_after(outcome, [outcome, copy] {
    try {
      std::string value(detail::await(*outcome, {}));
      copy->succeed(std::move(value), outcome->holds());
    } catch (const Error& error) {
      copy->fail(error);
    } catch (const std::exception& error) {
      copy->fail({ErrorCode::failed, error.what()});
    }
  });
  return copy;
}

}  // namespace tuned::runtime

namespace tuned::detail {

std::shared_ptr<Outcome> continue_after(std::shared_ptr<Outcome> input, Step step) {
  runtime::Continuations& continuations = input->connection().flow().continuations;
  return continuations.add(std::move(input), std::move(step), runtime::new_call_order());
}

void resume_after(std::shared_ptr<Outcome> input, std::function<void()> resume) {
  runtime::Continuations& continuations = input->connection().flow().continuations;
  auto step = [resume = std::move(resume)](Sink& /*result*/) {
    resume();
    return std::shared_ptr<Outcome>();
  };
  static_cast<void>(continuations.add(std::move(input), std::move(step), runtime::call_order()));
}

}  // namespace tuned::detail
