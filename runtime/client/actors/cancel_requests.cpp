#include "runtime/client/actors/cancel_requests.hpp"

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// Shorter than the time for which a busy actor reads once it is woken.
constexpr std::chrono::milliseconds wake_period{100};

}  // namespace

void CancelRequests::send(WorkerLink& link, std::uint64_t call,
                          std::shared_ptr<detail::Outcome> outcome) {
  std::erase_if(requests_, [](const auto& request) {
    return request.second.is_too_late && request.second.outcome->has_ended();
  });
  proto::Call request;
  request.set_kind(proto::Call::CANCEL);
  request.set_id(outcome->connection().next_call_id());
  request.set_target(call);
  link.send(request, net::Flush::now);
  const detail::Outcome* key = unanswered_[request.id()] = outcome.get();
  requests_[key].outcome = std::move(outcome);
}

bool CancelRequests::awaits_answer(const detail::Outcome& outcome, const std::string& actor) {
  if (requests_.at(&outcome).is_too_late) {
    requests_.erase(&outcome);
    return false;
  }
  wake(outcome.connection(), actor);
  return true;
}

void CancelRequests::wake(detail::Connection& connection, const std::string& actor) {
  if (!open_wake_.expired() || Clock::now() < next_wake_) return;
  next_wake_ = Clock::now() + wake_period;
  const auto open = std::make_shared<bool>();
  open_wake_ = open;
  proto::ToHead message;
  message.set_take_calls(actor);
  connection.head().request(std::move(message), [open](const proto::Reply& /*reply*/) {});
}

void CancelRequests::on_answer(const proto::Answer& answer) {
  const auto asked = unanswered_.extract(answer.id());
  if (!asked) return;
  Request& request = requests_.at(asked.mapped());
  if (answer.has_failure()) request.outcome->fail(from_proto(answer.failure()));
  request.is_too_late = true;
  if (request.outcome->has_ended()) requests_.erase(asked.mapped());
}

}  // namespace tuned::runtime
