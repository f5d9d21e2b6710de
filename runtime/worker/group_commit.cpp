#include "runtime/worker/group_commit.hpp"

#include <algorithm>
#include <utility>

#include "net/thread.hpp"

namespace tuned::runtime {
namespace {

/// With so much in its answers, the actor waits for the save before it runs more calls.
constexpr std::size_t max_held_bytes = std::size_t{256} << 20U;
constexpr std::chrono::milliseconds longest_quick_call{1};

}  // namespace

void GroupCommit::start(bool is_safe, std::size_t state_bytes) {
  if (!is_safe) held_.on_unsaved_start();
  is_small_ = state_bytes <= small_state_bytes;
  net::start_thread("tuned-saver", [this] { keep_saving(); }).detach();
}

void GroupCommit::serve(const detail::Method& method, std::shared_ptr<void> caller,
                        const std::function<proto::Answer()>& run) {
  Lock lock(mutex_);
  prepare(method, lock);
  held_.on_call_begun(method.is_const);
  const bool is_timed = !is_small_;
  lock.unlock();
  const Clock::time_point start = is_timed ? Clock::now() : Clock::time_point();
  proto::Answer answer = run();
  lock.lock();
  if (is_timed) last_times_[&method] = Clock::now() - start;
  held_.on_call_ended(method.is_const);
  if (!method.is_const && !held_.has_writers()) has_progressed_.notify_all();

  if (held_.may_answer_now() && !is_busy_) {
    lock.unlock();
    return steps_.deliver(caller.get(), answer);
  }
  held_bytes_ += answer.value().size();
  held_.hold(std::move(caller), std::move(answer));
  if (is_small_ || !is_saving()) take_snapshot();
}

void GroupCommit::prepare(const detail::Method& method, Lock& lock) {
  has_progressed_.wait(lock, [this] { return held_bytes_ < max_held_bytes || !is_saving(); });
  if (!held_.needs_snapshot() || (is_saving() && is_quick(method))) return;
  // On several threads, writers could overlap for ever. So a new one waits for the others, but not
  // without limit, since they may be waiting for it.
  const Clock::duration patience = patience_;
  const auto is_free = [this] { return !held_.has_writers() || !held_.needs_snapshot(); };
  if (!method.is_const && !has_progressed_.wait_for(lock, patience, is_free)) {
    patience_ = std::max(patience_, 2 * patience);
  }
  take_snapshot();
}

bool GroupCommit::is_quick(const detail::Method& method) const {
  const auto last = last_times_.find(&method);
  return !is_small_ && !method.takes_stop_token && last != last_times_.end() &&
         last->second < std::max<Clock::duration>(longest_quick_call, encoding_time_);
}

void GroupCommit::take_snapshot() {
  if (held_.has_writers() || !held_.needs_snapshot()) return;
  const Clock::time_point start = is_small_ ? Clock::time_point() : Clock::now();
  Snapshot& snapshot = next_.emplace(Snapshot{.version = held_.on_snapshot()});
  snapshot.failure = steps_.encode(snapshot.state);
  if (!is_small_) encoding_time_ = Clock::now() - start;
  is_small_ = !snapshot.failure && snapshot.state.bytes.size() <= small_state_bytes;
  patience_ = first_patience;
  if (!is_busy_) has_work_.notify_one();
}

void GroupCommit::on_idle() {
  const Lock lock(mutex_);
  if (!is_saving()) take_snapshot();
}

void GroupCommit::flush() {
  Lock lock(mutex_);
  for (take_snapshot(); is_saving() || !held_.empty(); take_snapshot()) has_progressed_.wait(lock);
}

void GroupCommit::keep_saving() {
  for (Lock lock(mutex_);;) {
    has_work_.wait(lock, [this] { return next_ || held_.has_safe_answer(); });
    is_busy_ = true;
    if (next_ && !held_.has_safe_answer()) {
      Snapshot snapshot = std::move(*next_);
      next_.reset();
      lock.unlock();
      if (!snapshot.failure) snapshot.failure = steps_.save(std::move(snapshot.state));
      lock.lock();
      deliver(held_.on_saved(snapshot.version, snapshot.failure), lock);
    } else {
      deliver(held_.take_safe_answers(), lock);
    }
    is_busy_ = false;
    has_progressed_.notify_all();
    if (held_.needs_snapshot()) steps_.wake();
  }
}

void GroupCommit::deliver(HeldAnswers::Batch batch, Lock& lock) {
  lock.unlock();
  std::size_t bytes = 0;
  for (const HeldAnswers::Held& held : batch) {
    bytes += held.bytes;
    steps_.deliver(held.caller.get(), held.answer);
  }
  batch.clear();
  lock.lock();
  held_bytes_ -= bytes;
}

}  // namespace tuned::runtime
