#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/process/entry/crash_handler.hpp"

namespace tuned::runtime {

/// Runs an actor's methods on several threads.
class CallPool {
 public:
  using Call = std::function<void()>;
  /// A caller, and its call's id.
  using Key = std::pair<const void*, std::uint64_t>;

  explicit CallPool(std::uint32_t threads) {
    for (std::uint32_t i = 0; i < threads; ++i) {
      threads_.emplace_back([this] {
        const SignalStack stack;
        while (const Call next = take()) next();
      });
    }
  }
  CallPool(const CallPool&) = delete;
  CallPool& operator=(const CallPool&) = delete;

  /// Lets the running calls end, and drops the rest.
  ~CallPool() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_work_.notify_all();
  }

  /// False where the queue is now full.
  [[nodiscard]] bool add(Key key, Call call) {
    const std::lock_guard lock(mutex_);
    queue_.emplace_back(key, std::move(call));
    has_work_.notify_one();
    return queue_.size() < max_queued;
  }

  /// Waits while the queue is full, which leaves further calls in their links.
  void await_room() { await_fewer_than(max_queued); }
  /// Waits until every call has begun.
  void await_empty() { await_fewer_than(1); }

  /// Takes a call out of the queue. False where it has begun.
  [[nodiscard]] bool withdraw(Key key) {
    const std::lock_guard lock(mutex_);
    const auto queued = std::ranges::find(queue_, key, &std::pair<Key, Call>::first);
    if (queued == queue_.end()) return false;
    queue_.erase(queued);
    has_room_.notify_one();
    return true;
  }

 private:
  static constexpr std::size_t max_queued = 1024;

  void await_fewer_than(std::size_t calls) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return queue_.size() < calls; });
  }

  /// Empty once the pool is closed.
  Call take() {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return closed_ || !queue_.empty(); });
    if (closed_) return {};
    Call next = std::move(queue_.front().second);
    queue_.pop_front();
    has_room_.notify_one();
    return next;
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<std::pair<Key, Call>> queue_;
  bool closed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tuned::runtime
