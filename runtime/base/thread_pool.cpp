#include "runtime/base/thread_pool.hpp"

#include <chrono>
#include <string>
#include <system_error>
#include <tuned/error.hpp>
#include <utility>

#include "net/thread.hpp"
#include "runtime/base/log.hpp"

namespace tuned::runtime::store {
namespace {

constexpr std::chrono::seconds longest_idleness{10};

}  // namespace

ThreadPool::ThreadPool() {
  const std::lock_guard lock(mutex_);
  try {
    hire();
  } catch (const std::system_error& refusal) {
    throw Error(ErrorCode::unavailable, refusal.what());
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    is_ending_ = true;
  }
  has_work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
  if (retired_.joinable()) retired_.join();
}

void ThreadPool::run(const std::shared_ptr<Strand>& strand, Task task) {
  std::unique_lock lock(mutex_);
  strand->tasks_.push_back(std::move(task));
  if (std::exchange(strand->is_busy_, true)) return;
  waiting_.push_back(strand);
  try {
    if (waiting_.size() > idle_) hire();
  } catch (const std::system_error& refusal) {
    // The strand waits for the next thread that is free, or can be started.
    if (!std::exchange(has_warned_, true)) log().error("{}", refusal.what());
  }
  lock.unlock();
  has_work_.notify_one();
}

void ThreadPool::hire() {
  const auto place = threads_.emplace(threads_.end());
  try {
    *place = net::start_thread("tuned-store-io", [this, place] { work(place); });
  } catch (const std::system_error&) {
    threads_.erase(place);
    throw;
  }
  ++idle_;
}

void ThreadPool::work(Threads::iterator self) {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto has_news = [this] { return is_ending_ || !waiting_.empty(); };
    if (!has_work_.wait_for(lock, longest_idleness, has_news) && threads_.size() == 1) {
      has_work_.wait(lock, has_news);
    }
    --idle_;
    if (waiting_.empty()) break;
    const std::shared_ptr<Strand> strand = std::move(waiting_.front());
    waiting_.pop_front();
    while (!strand->tasks_.empty()) {
      Task task = std::exchange(strand->tasks_.front(), nullptr);
      strand->tasks_.pop_front();
      lock.unlock();
      std::exchange(task, nullptr)();
      lock.lock();
    }
    strand->is_busy_ = false;
    ++idle_;
  }
  if (is_ending_) return;
  // A thread cannot join itself, so each joins the one that retired before it.
  std::thread earlier = std::exchange(retired_, std::move(*self));
  threads_.erase(self);
  lock.unlock();
  if (earlier.joinable()) earlier.join();
}

}  // namespace tuned::runtime::store
