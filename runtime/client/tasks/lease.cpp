#include "runtime/client/tasks/lease.hpp"

#include "runtime/client/connection/kills.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

Lease::End refusal(proto::Failure failure) {
  Lease::End end{.refused = true};
  *end.ending.mutable_failure() = std::move(failure);
  return end;
}

}  // namespace

std::shared_ptr<Lease> Lease::request(detail::Connection& connection, proto::RequestLease request,
                                      Events events) {
  auto lease = std::make_shared<Lease>(connection, std::move(events));
  connection.head().subscribe(
      lease->id_,
      {.on_message = [lease](auto& message) { lease->on_state(*message.mutable_lease_state()); },
       .on_lost = [lease](const Error& error) { lease->end(refusal(to_proto(error))); }});
  request.set_id(lease->id_);
  proto::ToHead message;
  *message.mutable_request_lease() = std::move(request);
  connection.head().tell(message);
  return lease;
}

void Lease::on_state(proto::LeaseState& state) {
  const std::shared_ptr<const Events> events = events_;
  switch (state.kind_case()) {
    case proto::LeaseState::kPlaced:
      if (!std::exchange(is_placed_, true)) events->on_placed();  // A new link resends this state.
      return;
    case proto::LeaseState::kGranted:
      if (link_) return;
      place_ = std::move(*state.mutable_granted());
      on_granted();
      return events->on_granted();
    case proto::LeaseState::kRecalled:
      return events->on_recalled();
    case proto::LeaseState::kEnded:
      return end_after_answers({.ending = state.ended()});
    default:
      return end_after_answers(refusal(state.refused()));
  }
}

void Lease::on_granted() {
  const auto on_answer = [self = shared_from_this()](proto::Answer& answer) {
    if (const std::shared_ptr<const Events> events = self->events_) events->on_answer(answer);
  };
  const auto on_cut = [self = shared_from_this(), absences = connection_.head().absences()](
                          ErrorCode code, const std::string& reason) {
    // If the head went away meanwhile, so did its node and relay: count that as a lost node.
    End cut{.cut_off = self->connection_.head().absences() == absences};
    cut.ending.set_node_lost(!cut.cut_off);
    cut.ending.set_crashed(true);
    cut.ending.set_node_name(self->place_.node_name());
    *cut.ending.mutable_failure() = failure(code, "cannot be reached: " + reason + '.');
    self->end(cut);
  };
  link_ = WorkerLink::to(connection_, place_, {.on_answer = on_answer, .on_cut = on_cut});
}

void Lease::offer_to_leave() {
  proto::ToHead message;
  message.set_can_leave(id_);
  connection_.head().tell(message, net::Flush::soon);
}

void Lease::end_after_answers(End end) {
  gone_ = true;
  connection_.head().unsubscribe(id_);
  if (!link_) return this->end(end);
  link_->after_last_answer([self = shared_from_this(), end = std::move(end)]() mutable {
    end.has_heard_all = !end.refused && self->link_ && self->link_->has_heard_all();
    self->end(end);
  });
}

void Lease::end(const End& end) {
  const std::shared_ptr<const Events> events = events_;
  give_back(true);
  if (events) events->on_end(end);
}

void Lease::give_back(bool kill, net::Flush flush) {
  const std::shared_ptr<Lease> alive = shared_from_this();
  if (const std::optional<proto::ToHead> message = close(kill))
    connection_.head().tell(*message, flush);
}

std::shared_ptr<detail::Outcome> Lease::kill() {
  const std::shared_ptr<Lease> alive = shared_from_this();
  std::optional<proto::ToHead> message = close(true);
  return message ? request_kill(connection_, std::move(*message)) : nullptr;
}

std::optional<proto::ToHead> Lease::close(bool kill) {
  if (!std::exchange(events_, {})) return std::nullopt;
  kill = kill || (link_ && !is_usable());
  if (const std::shared_ptr<WorkerLink> link = std::exchange(link_, {})) {
    kill ? link->close() : link->release();
  }
  if (gone_) return std::nullopt;
  connection_.head().unsubscribe(id_);
  proto::ToHead message;
  message.mutable_return_lease()->set_id(id_);
  message.mutable_return_lease()->set_kill(kill);
  return message;
}

}  // namespace tuned::runtime
