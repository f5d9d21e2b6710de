#include "runtime/worker/followers.hpp"

#include <system_error>
#include <thread>
#include <utility>

#include "net/thread.hpp"
#include "runtime/proto/convert.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {
namespace {

constexpr std::chrono::milliseconds longest_wait{2};
constexpr std::chrono::seconds patience_with_the_caller{1};

}  // namespace

void Followers::begin(std::shared_ptr<net::Link> caller, std::uint64_t call, std::uint32_t count) {
  const std::lock_guard lock(mutex_);
  caller_ = std::move(caller);
  call_ = call;
  left_ = count;
  due_ = Clock::now() + longest_wait;
  begun_.notify_one();
  if (has_watcher_) return;
  try {
    net::start_thread("tuned-followers", [this] { watch(); }).detach();
    has_watcher_ = true;
  } catch (const std::system_error&) {
    hand_back_locked();
  }
}

bool Followers::take_one() {
  const std::lock_guard lock(mutex_);
  if (left_ == 0) return false;
  --left_;
  return true;
}

void Followers::hand_back() {
  const std::lock_guard lock(mutex_);
  hand_back_locked();
}

void Followers::hand_back_locked() {
  if (left_ == 0) return;
  proto::Answer answer;
  answer.set_id(call_);
  answer.set_handed_back(std::exchange(left_, 0));
  send(*caller_, answer);
  caller_->drain(patience_with_the_caller);
}

void Followers::watch() {
  std::unique_lock lock(mutex_);
  while (true) {
    // It sleeps through a stream of batches, and is not woken for each.
    for (Clock::time_point due = due_; Clock::now() < due; due = due_) {
      lock.unlock();
      std::this_thread::sleep_until(due);
      lock.lock();
    }
    hand_back_locked();
    begun_.wait(lock);
  }
}

}  // namespace tuned::runtime
