#pragma once

#include <algorithm>
#include <cstddef>

namespace tuned::runtime {

/// Decides how many tasks a worker gets at once: one, until tasks have shown that they take less
/// time than it takes to hand a worker the next.
class BatchSize {
 public:
  void on_quick_task() { most_ = std::min(most_ + 1, largest); }
  /// Also where a worker has handed tasks back.
  void on_slow_task() { most_ = std::max<std::size_t>(most_ / 2, 1); }

  /// Pauses batching. A task in a batch cannot be withdrawn, so a caller that cancels task after
  /// task would never catch up with the workers.
  void on_cancel() { singles_left_ = singles_after_a_cancel; }

  [[nodiscard]] bool are_tasks_quick() const { return most_ >= smallest; }

  /// The size of the next batch: at most one worker's share of the `waiting` tasks.
  [[nodiscard]] std::size_t for_next(std::size_t waiting, std::size_t workers) {
    if (singles_left_ > 0) {
      --singles_left_;
      return 1;
    }
    return are_tasks_quick() ? std::min(most_, (waiting + workers - 1) / workers) : 1;
  }

 private:
  static constexpr std::size_t smallest = 8;
  static constexpr std::size_t largest = 256;
  static constexpr int singles_after_a_cancel = 1000;

  std::size_t most_ = 1;
  int singles_left_ = 0;
};

}  // namespace tuned::runtime
