#include "runtime/worker/durable_actor.hpp"

#include <fmt/format.h>

#include <utility>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// What the head takes in one message, whatever this process's own limit is.
constexpr std::size_t max_state_bytes = max_call_bytes;

/// The error of the calls that waited for a save. They ran, and a later save may yet keep that.
proto::Failure unsaved(const proto::Failure& cause) {
  const bool names_a_limit = from_proto(cause).code() == ErrorCode::limit_exceeded;
  return failure(names_a_limit ? ErrorCode::limit_exceeded : ErrorCode::outcome_unknown,
                 "the call ran, but the actor's state could not be saved: " + cause.message());
}

}  // namespace

DurableActor::DurableActor(const Executor& executor, net::Loop& loop,
                           std::function<void(void* caller, const proto::Answer&)> deliver)
    : executor_(executor),
      commit_({.encode =
                   [this](detail::Encoded& state) {
                     const std::optional<proto::Failure> failed = encode(state);
                     return failed ? std::optional(unsaved(*failed)) : std::nullopt;
                   },
               .save = [this](detail::Encoded state) { return save(std::move(state)); },
               .deliver = std::move(deliver),
               .wake = [&loop] { loop.post([] {}); }}) {}

std::optional<proto::Failure> DurableActor::encode(detail::Encoded& state) const {
  detail::StringSink sink;
  if (auto failed = Executor::run_step([&] { executor_.save_actor(sink); })) return failed;
  if (detail::Encoded whole = sink.take_all(); whole.bytes.size() <= max_state_bytes) {
    state = std::move(whole);
    return std::nullopt;
  }
  return failure(ErrorCode::limit_exceeded,
                 fmt::format("it takes more than {}. Keep large parts with put(), as Refs.",
                             describe_bytes(max_state_bytes)));
}

std::optional<proto::Failure> DurableActor::save(detail::Encoded state) try {
  detail::Connection& connection = detail::or_own(nullptr);
  proto::ToHead message;
  message.mutable_save_state()->set_value(std::move(state.bytes));
  list_handles(state.holds, *message.mutable_save_state()->mutable_handles());
  backups_.cover(message.save_state().handles());
  if (connection.head().ask(std::move(message)).is_state_safe()) return std::nullopt;
  return unsaved(failure(ErrorCode::unavailable,
                         "the head cannot write its journal. Its disk may be full: see its log."));
} catch (const Error& error) {
  return unsaved(to_proto(error));
}

std::optional<proto::Failure> DurableActor::start() {
  std::optional<proto::Failure> failed = Executor::run_step([this] {
    proto::ToHead message;
    message.mutable_load_state();
    const proto::Reply reply = detail::or_own(nullptr).head().ask(std::move(message));
    detail::Encoded first;
    if (reply.has_state()) {
      executor_.load_actor(reply.state().value(), reply.state().handles());
    } else if (const std::optional<proto::Failure> unsavable = encode(first)) {
      throw from_proto(*unsavable);
    } else {
      executor_.load_actor(first.bytes, {});  // A fault here must not wait for the first crash.
    }
    backups_.start(ThisWorker::get()->setup().actor().handles(), reply.state().handles());
    commit_.start(reply.is_state_safe(), reply.state().value().size() + first.bytes.size());
  });
  if (failed) failed->set_message("its state cannot be saved or loaded: " + failed->message());
  return failed;
}

void DurableActor::serve(const proto::Call& call, std::shared_ptr<void> caller,
                         const std::function<proto::Answer()>& run) {
  static const detail::Method missing{.name = {}, .entry = {}, .shape = {}, .is_const = true};
  const detail::Method* method = executor_.method_of(call);
  commit_.serve(method != nullptr ? *method : missing, std::move(caller), run);
}

void DurableActor::finish(bool moves) {
  commit_.flush();
  if (!moves) return;
  callers_.drain_links();
  proto::ToHead message;
  *message.mutable_depart() = callers_.departure();
  // If the head refuses, the actor has ended anyway.
  static_cast<void>(detail::or_own(nullptr).head().exchange(std::move(message), {}));
}

}  // namespace tuned::runtime
