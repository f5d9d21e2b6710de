#include "runtime/client/actors/destinations.hpp"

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

}  // namespace

void ActorCall::send(detail::Encoded arguments, const SharedOutcome& outcome, int /*retries*/) {
  outcome->set_source(channel_);
  channel_->call(method_, std::move(arguments), outcome, shape_);
}

void ActorConstructor::send(detail::Encoded arguments, const SharedOutcome& outcome,
                            int /*retries*/) {
  give_arguments(channel_->connection(), channel_->actor(), std::move(arguments));
  outcome->succeed({});
}

void ActorConstructor::on_held(const SharedOutcome& outcome) {
  channel_->held_calls().set_constructor(outcome);
  channel_->hold(outcome);
}

void ActorConstructor::on_released(const SharedOutcome& outcome) {
  if (const Error* error = outcome->error()) {
    give_failure(channel_->connection(), channel_->actor(), to_proto(*error));
  }
  channel_->release(outcome);
}

void give_arguments(detail::Connection& connection, const std::string& actor,
                    detail::Encoded arguments) {
  proto::ToHead message;
  proto::ActorArguments& given = *message.mutable_actor_arguments();
  given.set_id(actor);
  given.set_arguments(std::move(arguments.bytes));
  list_handles(arguments.holds, *given.mutable_handles());
  // The holds last until the reply, after which the head holds the handles for the actor.
  auto on_reply = [&connection, actor, holds = std::move(arguments.holds)](proto::Reply& reply) {
    if (reply.has_failure() && connection.head().is_open()) {
      give_failure(connection, actor, reply.failure());
    }
  };
  connection.head().request(std::move(message), std::move(on_reply));
}

}  // namespace tuned::runtime
