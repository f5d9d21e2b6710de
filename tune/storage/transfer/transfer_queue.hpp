#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <tuned/error.hpp>
#include <vector>

#include "runtime/base/thread_pool.hpp"
#include "tune/storage/transfer/scratch.hpp"

namespace tuned::tune::detail {

/// Moves trials' files: at once where renames suffice, and otherwise on other threads, so that one
/// trial's files hold up no other trial. A trial's transfers run in order. For one thread.
class TransferQueue {
 public:
  struct QueuedTransfer {
    int trial_id = 0;
    const Scratch* node = nullptr;  ///< `work` must keep it alive.
    /// Returns false where it must be called again with `TransferOptions::may_wait`.
    std::function<bool(const TransferOptions&)> work;
    /// Runs on the caller's thread, with what `work` threw.
    std::function<void(const std::optional<Error>&)> then;
  };
  /// A finished transfer's `then`. Throws a fault of storage itself, which no retry would cure.
  using Completion = std::function<void()>;

  /// `on_finished` is called on another thread when take_sequels() has something.
  explicit TransferQueue(std::function<void()> on_finished)
      : on_finished_(std::move(on_finished)) {}
  TransferQueue(const TransferQueue&) = delete;
  TransferQueue& operator=(const TransferQueue&) = delete;
  /// Cancels all, and waits for the threads.
  ~TransferQueue();

  /// Throws as a Completion does.
  void run(QueuedTransfer queued);
  [[nodiscard]] bool is_busy(int trial_id) const { return unfinished_.contains(trial_id); }
  /// Makes the trial's queued transfers end soon, with the fault `cancelled`.
  void cancel(int trial_id);
  /// Call about once a second. Transfers that wait for a lost node end soon, with the fault
  /// `unavailable`: a link to a frozen process never ends by itself.
  void check_nodes();
  [[nodiscard]] std::vector<Completion> take_sequels();
  /// Waits until take_sequels() has something. False where no transfer is left, or at `deadline`.
  [[nodiscard]] bool await(std::chrono::steady_clock::time_point deadline);

 private:
  struct Job;
  /// The transfers to and from one node.
  struct NodeQueue {
    std::list<std::shared_ptr<Job>> waiting;
    int running = 0;
    int busy_checks = 0;  ///< In a row.
    std::atomic<bool> is_asking = false;
  };

  void start_next(NodeQueue& line);

  std::function<void()> on_finished_;
  std::map<int, std::list<std::shared_ptr<Job>>> unfinished_;  ///< Of each trial, in order.
  std::map<const Scratch*, NodeQueue> lines_;
  std::mutex mutex_;  // Guards finished_.
  std::condition_variable has_finished_;
  std::vector<std::shared_ptr<Job>> finished_;
  runtime::store::ThreadPool thread_pool_;  // Last, since its tasks use the rest.
};

}  // namespace tuned::tune::detail
