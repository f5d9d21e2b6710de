#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/process/entry/crash_handler.hpp"

namespace tuned::runtime {

/// Runs an actor's methods on several threads.
class CallPool {
 public:
  using Call = std::function<void()>;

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

  /// Waits while the queue is full, which leaves further calls in their links.
  void add(Call call) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [this] { return queue_.size() < max_queued; });
    queue_.push_back(std::move(call));
    has_work_.notify_one();
  }

 private:
  static constexpr std::size_t max_queued = 1024;

  /// Empty once the pool is closed.
  Call take() {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [this] { return closed_ || !queue_.empty(); });
    if (closed_) return {};
    Call next = std::move(queue_.front());
    queue_.pop_front();
    has_room_.notify_one();
    return next;
  }

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<Call> queue_;
  bool closed_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace tuned::runtime
