#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/connection/worker_link.hpp"

namespace tuned::runtime {

/// Asks one process of an actor to cancel calls that it has been sent. Only that process knows
/// whether a call has begun. Members need the connection's lock.
class CancelRequests {
 public:
  [[nodiscard]] bool has(const detail::Outcome& outcome) const {
    return requests_.contains(&outcome);
  }
  void send(WorkerLink& link, std::uint64_t call, std::shared_ptr<detail::Outcome> outcome);
  /// Poll it after send(). Meanwhile it has the head wake the actor, which reads no link during a
  /// call.
  [[nodiscard]] bool awaits_answer(const detail::Outcome& outcome, const std::string& actor);
  /// Ends the call's outcome if the actor has cancelled it. Ignores an answer to anything else.
  void on_answer(const proto::Answer& answer);

 private:
  using Clock = std::chrono::steady_clock;

  struct Request {
    std::shared_ptr<detail::Outcome> outcome;
    bool is_too_late = false;
  };

  void wake(detail::Connection& connection, const std::string& actor);

  std::map<const detail::Outcome*, Request> requests_;
  std::map<std::uint64_t, const detail::Outcome*> unanswered_;  ///< By the request's own id.
  Clock::time_point next_wake_{};
  std::weak_ptr<void> open_wake_;  ///< Lives until the head has replied.
};

}  // namespace tuned::runtime
