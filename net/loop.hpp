#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>

namespace tuned::net {

class Polled;

/// Waits for file descriptors and timers, and runs their callbacks on the thread that runs it.
/// post() and stop() are for any thread; the rest is for that thread, or for before it runs.
class Loop {
 public:
  using Callback = std::function<void()>;
  using Clock = std::chrono::steady_clock;
  using TimerId = std::uint64_t;  ///< Never 0.

  Loop();
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop();

  /// Callbacks run in the order of posting. Posting from the loop's own thread costs no system
  /// call.
  void post(Callback callback);

  /// Level-triggered, with epoll's flags. Watching `fd` again replaces its events and callback.
  void watch(int fd, std::uint32_t events, std::function<void(std::uint32_t)> callback);
  /// Call before closing `fd`. No callback for it follows, and any callback may call this.
  void unwatch(int fd);

  /// Reads `source` in each turn, and spins for more input, until the loop has to sleep.
  void poll(std::shared_ptr<Polled> source);

  TimerId after(Clock::duration delay, Callback callback);
  /// Does nothing for 0, or for a timer that has fired.
  void cancel(TimerId timer);

  /// Runs `farewell` when the loop is destroyed, and so keeps alive what it captures, until
  /// release(`owner`). Both are for any thread.
  void hold(const void* owner, Callback farewell);
  void release(const void* owner);

  /// Runs the callbacks that are due, waiting up to `limit` (unset: for ever) for the first. Not
  /// for the loop's own callbacks.
  void run_once(std::optional<Clock::duration> limit = {});
  /// Runs until stop(), and then what was posted before it.
  void run();
  void stop();
  /// Lets another thread, a helper, spin briefly and run the handlers of shared-memory input in the
  /// loop's place, which saves two wake-ups. Returns `is_done()`. The helper must hold no lock that
  /// a handler takes. Only for a loop inside run().
  bool help_until(const std::function<bool()>& is_done);
  /// Like help_until(), but handles only the input that is there now, without spinning.
  void help_once();

  /// Whether the calling thread is inside one of this loop's callbacks.
  [[nodiscard]] bool is_current() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// A loop with a thread of its own, which blocks all asynchronous signals.
class LoopThread {
 public:
  explicit LoopThread(const std::string& name);
  LoopThread(const LoopThread&) = delete;
  LoopThread& operator=(const LoopThread&) = delete;
  ~LoopThread();

  [[nodiscard]] Loop& loop() { return loop_; }
  /// Runs `work` on the thread and waits for it. What it throws is thrown here.
  void call(const std::function<void()>& work);
  /// Ends the thread. The loop stays valid, and what is posted to it never runs.
  void join();

 private:
  Loop loop_;
  std::thread thread_;
};

}  // namespace tuned::net
