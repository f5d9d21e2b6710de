#include "runtime/store/crew.hpp"

#include <chrono>
#include <system_error>
#include <utility>

#include "net/thread.hpp"

namespace tuned::runtime::store {
namespace {

constexpr std::chrono::seconds longest_idleness{10};

}  // namespace

Crew::~Crew() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (retired_.joinable()) retired_.join();
}

void Crew::run(const std::shared_ptr<Lane>& lane, Task task) {
  std::unique_lock lock(mutex_);
  lane->tasks_.push_back(std::move(task));
  if (std::exchange(lane->is_busy_, true)) return;
  waiting_.push_back(lane);
  if (waiting_.size() > idle_) hire();
  lock.unlock();
  has_work_.notify_one();
}

void Crew::hire() {
  const auto place = threads_.emplace(threads_.end());
  try {
    *place = net::start_thread("tuned-store-io", [this, place] { work(place); });
  } catch (const std::system_error&) {
    threads_.erase(place);  // The lane waits for the next thread that is free, or can be made.
  }
}

void Crew::work(Threads::iterator self) {
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    has_work_.wait_for(lock, longest_idleness, [this] { return is_ending_ || !waiting_.empty(); });
    --idle_;
    if (waiting_.empty()) break;
    const std::shared_ptr<Lane> lane = std::move(waiting_.front());
    waiting_.pop_front();
    while (!lane->tasks_.empty()) {
      Task task = std::exchange(lane->tasks_.front(), nullptr);
      lane->tasks_.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
    lane->is_busy_ = false;
  }
  if (is_ending_) return;
  // A thread cannot join itself, so each joins the one that retired before it.
  std::thread earlier = std::exchange(retired_, std::move(*self));
  threads_.erase(self);
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

}  // namespace tuned::runtime::store
