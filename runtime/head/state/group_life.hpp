#pragma once

#include <optional>
#include <tuned/error.hpp>
#include <variant>
#include <vector>

#include "runtime/head/state/peer.hpp"

namespace tuned::runtime {

/// Follows one placement group: reservation, repair after the loss of a node, and removal.
class GroupLife {
 public:
  struct Opened {};
  struct Awaited {
    Request request;
  };
  struct Placed {};
  struct BundlesLost {};
  struct Removed {};
  /// The group cannot be placed while `waiter` waits for it.
  struct Deadlocked {
    PeerId waiter{};
    Error error;
  };
  using Event = std::variant<Opened, Awaited, Placed, BundlesLost, Removed, Deadlocked>;

  /// Queue for the bundles that the group lacks, to be granted all together.
  struct Acquire {};
  struct Answer {
    Request request;
    std::optional<Error> error;
  };
  using Action = std::variant<Acquire, Answer>;

  [[nodiscard]] std::vector<Action> on_event(const Event& event);
  [[nodiscard]] bool has_ended() const { return state_ == State::removed; }

 private:
  enum class State { unqueued, waiting, ready, removed };

  [[nodiscard]] std::vector<Action> answer_waiters();
  [[nodiscard]] std::vector<Action> refuse(const Deadlocked& deadlock);

  State state_ = State::unqueued;
  std::vector<Request> waiters_;
};

}  // namespace tuned::runtime
