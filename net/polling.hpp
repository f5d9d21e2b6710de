#pragma once

#include <memory>
#include <vector>

namespace tuned::net {

/// A source of input in shared memory. It wakes the loop only after want_bell(true).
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

}  // namespace tuned::net
