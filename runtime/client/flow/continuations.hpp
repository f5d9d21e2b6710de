#pragma once

#include <cstdint>
#include <deque>
#include <list>
#include <memory>

#include "runtime/client/connection/outcome.hpp"

namespace tuned::runtime {

/// Runs the functions of Future::then(), and resumes coroutines, off the connection's lock and
/// loop. One thread runs them in turn. Since any may wait for a later one, another thread joins
/// when all wait inside tuned, and whenever the queue stands still. Members take the connection's
/// lock.
class Continuations {
 public:
  explicit Continuations(detail::Connection& connection) : connection_(connection) {}

  /// `order` is the call_order() under which `step` runs.
  [[nodiscard]] std::shared_ptr<detail::Outcome> add(std::shared_ptr<detail::Outcome> input,
                                                     detail::Step step, std::uint64_t order);
  /// The program is ending, and destroying what they might use. Those that have not begun fail.
  void stop();
  /// Under the lock.
  [[nodiscard]] bool has_work() const { return !open_.empty(); }

 private:
  class Continuation;
  friend ContinuationPause;

  void enqueue(std::shared_ptr<Continuation> continuation);
  /// Those that the queue may count on to go on.
  [[nodiscard]] int active_runners() const;
  void serve_queue();
  void add_runner();
  void run_queued();
  void watch_queue();

  detail::Connection& connection_;
  std::list<std::shared_ptr<Continuation>> open_;
  std::deque<std::shared_ptr<Continuation>> queue_;
  std::uint64_t begun_ = 0;
  int runners_ = 0;
  int paused_ = 0;  ///< Of the runners.
  bool is_watching_ = false;
  bool is_stopped_ = false;
};

/// Names the sequence in which the calling thread's calls to an actor stay. Each continuation has
/// its own, whichever thread runs it. Never 0.
[[nodiscard]] std::uint64_t call_order();
[[nodiscard]] bool is_in_continuation();

/// `outcome` where it belongs to `connection`, and else one there that gets a copy of its result.
/// Without any connection's lock.
[[nodiscard]] std::shared_ptr<detail::Outcome> bring_to(detail::Connection& connection,
                                                        std::shared_ptr<detail::Outcome> outcome);

}  // namespace tuned::runtime
