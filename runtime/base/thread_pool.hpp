#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace tuned::runtime::store {

/// Threads for work that waits for disks and other nodes. They start on demand, and end when idle.
/// No task waits for a thread, since two stores that fetch from each other could then deadlock;
/// there is at most one for each Strand. One always stays, in case the system refuses more.
class ThreadPool {
 public:
  using Task = std::function<void()>;

  /// Tasks that run one after another. They must not throw.
  class Strand {
    friend ThreadPool;
    std::deque<Task> tasks_;
    bool is_busy_ = false;
  };

  /// Throws Error where it cannot start a thread.
  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  /// Waits for every task.
  ~ThreadPool();

  void run(const std::shared_ptr<Strand>& strand, Task task);

 private:
  using Threads = std::list<std::thread>;

  /// Starts one more thread. Throws system_error.
  void hire();
  void work(Threads::iterator self);

  std::mutex mutex_;  // Also guards the strands.
  std::condition_variable has_work_;
  std::deque<std::shared_ptr<Strand>> waiting_;
  Threads threads_;
  std::thread retired_;
  std::size_t idle_ = 0;
  bool is_ending_ = false;
  bool has_warned_ = false;
};

}  // namespace tuned::runtime::store
