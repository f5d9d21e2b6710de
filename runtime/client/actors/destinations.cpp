#include "runtime/client/actors/destinations.hpp"

#include "runtime/client/flow/flow.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

void give_failure(detail::Connection& connection, const std::string& actor,
                  proto::Failure failure) {
  proto::ToHead message;
  message.mutable_actor_arguments()->set_id(actor);
  *message.mutable_actor_arguments()->mutable_failure() = std::move(failure);
  connection.head().request(std::move(message), [](const proto::Reply& /*reply*/) {});
}

/// The result of one of the futures, or a successor of it, that is the object `id`. Else null.
StoredResult* result_among(const detail::Encoded& arguments, const std::string& id) {
  for (const detail::Input& input : arguments.inputs->futures) {
    for (const detail::Outcome* next = input.outcome.get();
         next != nullptr && next->has_ended() && next->stored();
         next = next->stored()->successor.get()) {
      if (next->stored()->ref.id() == id) return next->stored().get();
    }
  }
  return nullptr;
}

}  // namespace

void ActorCall::send(detail::Encoded arguments, const SharedOutcome& outcome, int /*retries*/) {
  outcome->set_source(channel_);
  channel_->call(method_, std::move(arguments), outcome, shape_);
}

void ActorConstructor::send(detail::Encoded arguments, const SharedOutcome& outcome,
                            int /*retries*/) {
  const DependentWork& work = *outcome->work();
  // A private cluster has one node, and so loses no result.
  if (!has_futures(original_) && work.may_be_sent_again() && connection_.head().may_return()) {
    original_ = copy_of(work.arguments());
  }
  proto::ToHead message;
  proto::ActorArguments& given = *message.mutable_actor_arguments();
  given.set_id(actor_);
  given.set_has_lineage(has_futures(original_));
  given.set_arguments(std::move(arguments.bytes));
  list_handles(arguments.holds, *given.mutable_handles());
  // The holds last until the reply, after which the head holds the handles for the actor.
  auto on_reply = [self = shared_from_this(),
                   holds = std::move(arguments.holds)](const proto::Reply& reply) {
    if (reply.has_failure() && self->connection_.head().is_open()) {
      give_failure(self->connection_, self->actor_, reply.failure());
    }
  };
  connection_.head().request(std::move(message), std::move(on_reply));
  outcome->succeed({});
}

void ActorConstructor::on_held(const SharedOutcome& outcome) {
  if (!channel_) return;
  channel_->held_calls().set_constructor(outcome);
  channel_->hold(outcome);
}

void ActorConstructor::on_released(const SharedOutcome& outcome) {
  if (const Error* error = outcome->error()) give_failure(connection_, actor_, to_proto(*error));
  // Also after a failure, which a head that has restarted meanwhile may not be waiting for yet.
  if (has_futures(original_)) await_lost_argument();
  if (channel_) std::exchange(channel_, {})->release(outcome);
}

void ActorConstructor::await_lost_argument() {
  proto::ToHead message;
  message.set_await_lost_argument(actor_);
  connection_.head().request(std::move(message),
                             [self = shared_from_this()](const proto::Reply& reply) {
                               if (reply.has_lost_argument())
                                 self->on_lost_argument(reply.lost_argument());
                             });
}

void ActorConstructor::on_lost_argument(const std::string& id) {
  StoredResult* lost = result_among(original_, id);
  if (id.empty() || (lost != nullptr && connection_.flow().lineage.remake(*lost))) {
    start_dependent_work(connection_, shared_from_this(), copy_of(original_));
    return;
  }
  const std::string why = "the actor cannot start, since an argument of its constructor is gone: ";
  give_failure(connection_, actor_,
               failure(ErrorCode::unavailable,
                       why + (lost != nullptr ? lost_result(*lost).what()
                                              : "an object was lost with its node.")));
  await_lost_argument();
}

}  // namespace tuned::runtime
