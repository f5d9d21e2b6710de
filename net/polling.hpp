// How a loop waits for input in shared memory.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

namespace tuned::net {

/// A source of input in shared memory. It wakes the loop only after request_wake_up(true).
class Polled {
 public:
  Polled() = default;
  Polled(const Polled&) = delete;
  Polled& operator=(const Polled&) = delete;
  virtual ~Polled() = default;

  [[nodiscard]] virtual bool has_input() const = 0;
  virtual void take_input() = 0;
  /// Asks the peer for a wake-up on new input, through a descriptor that the loop watches.
  virtual void request_wake_up(bool is_wanted) = 0;

 private:
  friend class Polling;
  bool is_polled_ = false;
};

/// The sources that a loop polls, in place of waiting for wake-ups. For one thread at a time.
class Polling {
 public:
  void add(std::shared_ptr<Polled> source);
  [[nodiscard]] bool empty() const { return sources_.empty(); }
  [[nodiscard]] bool has_input() const;
  /// Runs the handlers of all input. False where there was none.
  bool take_input();
  /// Stops polling, and asks each source for wake-ups. A source that has input stays polled.
  void rest();
  /// Polls again a few of the sources that rest() dropped last, the likeliest to have input.
  void resume();

 private:
  std::vector<std::shared_ptr<Polled>> sources_;
  std::vector<std::weak_ptr<Polled>> rested_;
};

/// Decides whether a thread spins before it sleeps. A spin fails where the peer is slow or lacks a
/// core, and wastes CPU. So each failure doubles the number of waits that skip spinning.
class Spin {
 public:
  /// Whether to spin this time. Call it once for each wait.
  [[nodiscard]] bool is_due() {
    if (waits_to_skip_ == 0) return true;
    --waits_to_skip_;
    return false;
  }

  /// Whether spins have lately failed.
  [[nodiscard]] bool is_recovering() const { return failures_ > 0; }

  void on_end(bool was_answered) {
    failures_ = was_answered ? std::max(failures_ - 1, 0) : std::min(failures_ + 1, most_failures);
    waits_to_skip_ = was_answered ? 0 : (1 << failures_) - 1;
  }

 private:
  static constexpr int most_failures = 8;

  int failures_ = 0;
  int waits_to_skip_ = 0;
};

}  // namespace tuned::net
