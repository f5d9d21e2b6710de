#include "runtime/head/state/group_life.hpp"

#include <utility>

namespace tuned::runtime {

std::vector<GroupLife::Action> GroupLife::on_event(const Event& event) {
  if (const auto* deadlock = std::get_if<Deadlocked>(&event)) return refuse(*deadlock);
  if (const auto* awaited = std::get_if<Awaited>(&event)) {
    waiters_.push_back(awaited->request);
  } else if (has_ended()) {
    return {};
  } else if (std::holds_alternative<Removed>(event)) {
    state_ = State::removed;
  } else if (std::holds_alternative<Placed>(event)) {
    state_ = State::ready;
  } else if (std::exchange(state_, State::waiting) != State::waiting) {
    return {Acquire{}};  // One request covers all missing bundles.
  }
  return state_ == State::ready || has_ended() ? answer_waiters() : std::vector<Action>{};
}

std::vector<GroupLife::Action> GroupLife::refuse(const Deadlocked& deadlock) {
  std::vector<Action> answers;
  std::erase_if(waiters_, [&](const Request& request) {
    if (request.peer == deadlock.waiter) answers.emplace_back(Answer{request, deadlock.error});
    return request.peer == deadlock.waiter;
  });
  return answers;
}

std::vector<GroupLife::Action> GroupLife::answer_waiters() {
  std::optional<Error> error;
  if (has_ended()) {
    error.emplace(ErrorCode::cancelled, "the placement group was removed before it was ready.");
  }
  std::vector<Action> answers;
  for (const Request& request : std::exchange(waiters_, {})) {
    answers.emplace_back(Answer{request, error});
  }
  return answers;
}

}  // namespace tuned::runtime
