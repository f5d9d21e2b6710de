#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuned/error.hpp>
#include <vector>

#include "tune/storage/database/record.hpp"
#include "tune/storage/flusher.hpp"
#include "tune/storage/tables/stored_trial.hpp"
#include "tune/storage/transfer/transfer.hpp"
#include "tune/storage/transfer/transfer_queue.hpp"
#include "tune/storage/upload/mirror.hpp"

namespace tuned::tune::detail {

/// Takes each attempt from its start to its conclusion: moves its files, and then records the
/// result. For storage's thread. What members throw is a fault of storage itself.
class Attempts {
 public:
  using StoreAt = std::function<NodeStore(const net::Endpoint&)>;

  struct Home {
    std::filesystem::path dir;
    std::string scope;
    Record& record;
    Flusher& flusher;
    Mirror* mirror = nullptr;
    std::uint64_t max_log_bytes = 0;
    proto::Retention retention{};
  };

  /// Receipts are added to `answer`. `wake` is called on another thread when a transfer finishes.
  Attempts(Home home, StoreAt store_at, std::function<void()> wake, proto::FromStorage& answer);

  void clone(const proto::Clone& request);
  void start(const proto::Start& request);
  void add(const proto::Iteration& row);
  void secure(const proto::Secure& request);
  void conclude(const proto::Conclude& request);
  /// Brings logs and tables up to date.
  void refresh();
  /// How many conclusions it has recorded.
  [[nodiscard]] std::size_t concluded() const { return concluded_; }

  /// The callbacks of the transfers that have finished.
  [[nodiscard]] std::vector<TransferQueue::Completion> take_sequels() {
    return transfer_queue_->take_sequels();
  }
  /// As TransferQueue::await(), for an experiment that is closing.
  [[nodiscard]] bool await(std::chrono::steady_clock::time_point deadline);
  /// Abandons the transfers that are still under way. No other call may follow.
  void abandon();

 private:
  /// A trial whose attempt has not been concluded.
  struct Active {
    StoredTrial folder;
    std::shared_ptr<Transfer> transfer{};
    std::optional<Error> fault{};  ///< Why some of this attempt's files could not be moved.
    bool is_restoring = false;
  };

  void on_secured(const proto::Secure& request);
  void on_collected(const proto::Conclude& request);
  /// Removes an attempt's files from a node that may be unreachable, delaying no later attempt.
  void sweep(const std::shared_ptr<Transfer>& transfer);
  void follow_logs(int trial_id, const Active& active);
  /// Runs `work` on the trial's Transfer, makes its fault the attempt's, and then runs `then`.
  template <class Work, class Then>
  void move_files(int trial_id, Work work, Then then);
  /// Marks the trial for upload. Hold the lock while dropping checkpoints and recording that.
  [[nodiscard]] std::unique_lock<std::mutex> tell_mirror(int trial_id, bool has_finished);
  Active& activate(int trial_id);
  [[nodiscard]] std::shared_ptr<Scratch> scratch_at(const proto::Place& place);
  proto::Receipt& add_receipt(proto::Receipt::Kind kind, int trial_id, int attempt,
                              const std::optional<Error>& fault);

  Home home_;
  StoreAt store_at_;
  proto::FromStorage& answer_;
  std::size_t concluded_ = 0;
  std::map<int, Active> active_;
  std::map<std::string, std::shared_ptr<Scratch>> scratches_;
  std::set<int> sweeps_;  ///< Negative ids under which sweeps are queued.
  std::optional<TransferQueue> transfer_queue_;
};

}  // namespace tuned::tune::detail
