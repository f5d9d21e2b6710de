#pragma once

#include <caf/actor.hpp>
#include <caf/actor_system.hpp>
#include <memory>
#include <optional>
#include <string>
#include <tuned/error.hpp>

#include "net/loop.hpp"

namespace tuned::runtime {

/// The error to report for an actor that an exception in a handler has ended, given its exit
/// `reason`. Nothing where the actor ended in another way.
[[nodiscard]] std::optional<Error> handler_failure(const caf::error& reason);

/// A CAF system whose actors all run on one net::Loop, so that a frame reaches its actor, and one
/// actor the next, without a hand-off between threads. A handler that waits holds up the rest.
///
/// Spawn only on that thread, as inside call(): CAF leaves a reference to its logger on the thread
/// that spawns, and the destructor waits for it. Sends, from any thread, and timers work as usual.
class ActorThread {
 public:
  explicit ActorThread(const std::string& name);
  ActorThread(const ActorThread&) = delete;
  ActorThread& operator=(const ActorThread&) = delete;
  /// Delivers what is in the mailboxes, then ends the thread. By then every actor must have been
  /// told to quit, and no handle to one may be left.
  ~ActorThread();

  [[nodiscard]] caf::actor_system& system();
  [[nodiscard]] net::Loop& loop() { return thread_.loop(); }
  /// Runs `work` on the thread and waits for it.
  void call(const std::function<void()>& work) { thread_.call(work); }
  /// Waits until every mailbox is empty.
  void finish();

 private:
  struct System;
  net::LoopThread thread_;
  std::unique_ptr<System> system_;
};

}  // namespace tuned::runtime
