#include "runtime/client/actors/actor_channel.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/base/log.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/groups/group_handle.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_open_calls = 1'000'000;

}  // namespace

std::shared_ptr<ActorChannel> ActorChannel::open(detail::Connection& connection,
                                                 const std::string& id, std::string label) {
  std::shared_ptr<ActorChannel>& channel = connection.tables().actors[id];
  if (!channel) {
    channel = std::make_shared<ActorChannel>(connection, id, std::move(label));
    connection.head().subscribe(
        id,
        {.on_message = [self = channel](auto& message) { self->on_state(message.actor_state()); },
         .on_lost = [self = channel](const Error& error) { self->on_dead(error); }});
    proto::ToHead watch;
    watch.set_watch_actor(id);
    connection.head().tell(watch);
  }
  ++channel->handles_;
  return channel;
}

void ActorChannel::drop_handle() {
  --handles_;
  close_if_unused();
}

void ActorChannel::own(std::shared_ptr<detail::GroupHandle> group) {
  owned_ = true;
  group_ = std::move(group);
}

void ActorChannel::on_named() {
  is_named_ = true;
  owned_ = false;
  share_group();
}

void ActorChannel::borrow() {
  if (hold_ || is_named_) return;
  proto::Reference actor;
  actor.set_id(id_);
  actor.set_kind(proto::Reference::ACTOR);
  hold_ = connection_.references().hold(std::move(actor));
}

std::shared_ptr<const detail::Hold> ActorChannel::share() {
  borrow();
  if (std::exchange(owned_, false)) connection_.references().announce(*hold_);
  share_group();
  return hold_;
}

/// The head keeps a shared group while anything runs in it.
void ActorChannel::share_group() {
  if (group_) static_cast<void>(std::exchange(group_, {})->share());
}

std::shared_ptr<detail::Outcome> ActorChannel::call(std::uint64_t method, detail::Encoded arguments,
                                                    std::uint64_t shape) {
  auto outcome = std::make_shared<detail::Outcome>(connection_, weak_from_this());
  call(method, std::move(arguments), outcome, shape);
  return outcome;
}

void ActorChannel::call(std::uint64_t method, detail::Encoded arguments,
                        std::shared_ptr<detail::Outcome> outcome, std::uint64_t shape) {
  if (connection_.has_left() && !owned_ && !std::exchange(has_reported_late_call_, true)) {
    log().warn(
        "a call to {} could not be delivered, since the program has left its cluster. A static "
        "object that calls actors in its destructor has to be made after connect().",
        label_);
  }
  if (dead_) return outcome->fail(*dead_);
  is_delivered_ = false;
  if (follower_) outcome->pass_to(weak_from_this());
  open_bytes_ += arguments.bytes.size();
  unsent_.push_back({.id = connection_.next_call_id(),
                     .method = method,
                     .shape = shape,
                     .arguments = std::move(arguments),
                     .outcome = std::move(outcome)});
  send_unsent();
}

void ActorChannel::hold(const std::shared_ptr<detail::Outcome>& call) {
  if (dead_) return call->fail(*dead_);
  // A call may come back from an incarnation that has ended, after the channel has closed.
  const auto listed = connection_.tables().actors.find(id_);
  if (listed == connection_.tables().actors.end() || listed->second.get() != this) {
    return call->fail({ErrorCode::unavailable, label_ + " has no handle left."});
  }
  is_delivered_ = false;
  held_.add(call);
}

void ActorChannel::release(const std::shared_ptr<detail::Outcome>& call) {
  held_.remove(call);
  close_if_unused();
}

std::shared_ptr<detail::Outcome> ActorChannel::request_receipt() {
  auto outcome = std::make_shared<detail::Outcome>(connection_, weak_from_this());
  unsent_.push_back(
      {.id = connection_.next_call_id(), .kind = proto::Call::RECEIPT, .outcome = outcome});
  send_unsent();
  return outcome;
}

bool ActorChannel::add_awaited(proto::Blocked& blocked) const {
  if (!held_.holds_constructor()) blocked.add_actors(id_);
  return true;
}

void ActorChannel::tell(Event event, const Error* why) const {
  if (follower_) follower_(event, why);
}

std::shared_ptr<detail::Outcome> ActorChannel::congestion() const {
  const std::size_t sent = incarnation_ ? incarnation_->calls.size() : 0;
  if (sent + unsent_.size() < max_open_calls && open_bytes_ < max_call_bytes) return nullptr;
  if (sent > 0) return incarnation_->calls.front().outcome;
  return unsent_.empty() ? nullptr : unsent_.front().outcome;
}

void ActorChannel::send_unsent() {
  if (!place_ || unsent_.empty()) return;
  if (!incarnation_) {
    incarnation_ = std::make_shared<Incarnation>();
    incarnation_->node = place_->node_name();
    const auto on_cut = [self = shared_from_this()](ErrorCode code, const std::string& reason) {
      const std::shared_ptr<Incarnation> incarnation = std::exchange(self->incarnation_, {});
      self->fail_incarnation(*incarnation,
                             {code, fmt::format("{} on {} cannot be reached: {}.", self->label_,
                                                incarnation->node, reason)});
      self->send_unsent();
      self->tell(Event::reachable);
    };
    // Raw pointers, since these handlers are dropped before the incarnation or the channel is.
    const auto on_answer = [this, incarnation = incarnation_.get()](proto::Answer& answer) {
      this->on_answer(*incarnation, answer);
    };
    incarnation_->link =
        WorkerLink::to(connection_, *place_, {.on_answer = on_answer, .on_cut = on_cut});
  }
  // Calls kept back from a closed link surely never ran, so the next incarnation can have them.
  for (; !unsent_.empty() && incarnation_->link->is_open(); unsent_.pop_front())
    send(unsent_.front());
}

void ActorChannel::send(Unsent& call) {
  message_.Clear();
  message_.set_id(call.id);
  message_.set_kind(call.kind);
  message_.set_method(call.method);
  message_.set_shape(call.shape);
  if (!call.arguments.holds.empty()) {
    list_handles(call.arguments.holds, *message_.mutable_handles());
    incarnation_->link->lend(call.id, call.arguments.holds);
  }
  // Swapped in and out again, so that the message keeps no large arguments alive.
  message_.mutable_arguments()->swap(call.arguments.bytes);
  // While the worker is busy anyway, many calls can share one write.
  incarnation_->link->send(message_,
                           incarnation_->calls.empty() ? net::Flush::now : net::Flush::soon);
  message_.mutable_arguments()->swap(call.arguments.bytes);
  incarnation_->calls.push_back({call.id, call.arguments.bytes.size(), std::move(call.outcome)});
  if (is_durable_) incarnation_->calls.back().copy = std::make_unique<Unsent>(std::move(call));
}

void ActorChannel::on_answer(Incarnation& incarnation, proto::Answer& answer) {
  std::deque<Sent>& calls = incarnation.calls;
  const auto sent = !calls.empty() && calls.front().id == answer.id()
                        ? calls.begin()
                        : std::ranges::lower_bound(calls, answer.id(), {}, &Sent::id);
  if (sent == calls.end() || sent->id != answer.id()) return incarnation.cancels.on_answer(answer);
  open_bytes_ -= sent->bytes;
  const std::shared_ptr<detail::Outcome> outcome = std::move(sent->outcome);
  calls.erase(sent);
  const std::shared_ptr<ActorChannel> alive = follower_ ? shared_from_this() : nullptr;
  outcome->settle(answer, label_, incarnation.node);
  tell(Event::answered);
  close_if_unused();
}

void ActorChannel::on_state(const proto::ActorState& state) {
  if (state.has_started()) {
    if (place_ && place_->id() == state.started().id()) return;
    if (place_) {
      on_restarting(
          {ErrorCode::unavailable, label_ + " was lost while the head was out of reach."});
    }
    place_ = state.started();
    is_durable_ = state.is_durable();
    send_unsent();
    tell(Event::reachable);
  } else if (state.has_restarting()) {
    if (state.has_departure()) on_departure(state.departure());
    if (place_ || !state.is_repeated()) on_restarting(from_proto(state.restarting()));
  } else if (state.has_dead()) {
    on_dead(from_proto(state.dead()));
  } else if (state.has_deadlocked()) {
    on_deadlocked(from_proto(state.deadlocked()));
  } else if (state.has_leaving()) {
    tell(Event::leaving);
  }
}

void ActorChannel::on_deadlocked(const Error& why) {
  if (follower_) return on_dead(why);  // A pool holds calls back until its actor is up or dead.
  fail_unsent(why);
  close_if_unused();
}

void ActorChannel::fail_unsent(const Error& why) {
  for (const Unsent& unsent : std::exchange(unsent_, {})) {
    open_bytes_ -= unsent.arguments.bytes.size();
    unsent.outcome->fail(why);
  }
}

void ActorChannel::on_departure(const proto::Departure& departure) {
  if (!incarnation_ || !place_ || place_->id() != departure.worker()) return;
  const auto own = std::ranges::find(departure.callers(), connection_.references().process(),
                                     &proto::Departure::Caller::process);
  if (own == departure.callers().end() && !departure.lists_all()) return;
  const std::uint64_t last_run = own == departure.callers().end() ? 0 : own->last_call();
  for (auto& calls = incarnation_->calls; !calls.empty() && calls.back().id > last_run;
       calls.pop_back()) {
    unsent_.push_front(std::move(*calls.back().copy));
    unsent_.front().outcome = std::move(calls.back().outcome);
  }
}

void ActorChannel::on_restarting(const Error& why) {
  retire_incarnation(why);
  tell(Event::restarting, &why);
}

void ActorChannel::on_dead(const Error& why) {
  if (dead_) return;
  dead_ = why;
  held_.fail(why);
  fail_unsent(why);
  retire_incarnation(why);
  tell(Event::dead, &why);
  close_if_unused();
}

void ActorChannel::retire_incarnation(const Error& why) {
  place_.reset();
  const std::shared_ptr<Incarnation> incarnation = std::exchange(incarnation_, {});
  if (!incarnation) return;
  if (incarnation->calls.empty()) return incarnation->link->close();
  incarnation->link->after_last_answer(
      [self = shared_from_this(), incarnation, why] { self->fail_incarnation(*incarnation, why); });
}

void ActorChannel::fail_incarnation(Incarnation& incarnation, const Error& why) {
  for (const Sent& sent : std::exchange(incarnation.calls, {})) {
    open_bytes_ -= sent.bytes;
    sent.outcome->fail(lost_call(why));
    tell(Event::call_lost);
  }
  close_if_unused();
}

bool ActorChannel::withdraw(const detail::Outcome& outcome) {
  const auto unsent = std::ranges::find_if(
      unsent_, [&outcome](const Unsent& call) { return call.outcome.get() == &outcome; });
  if (unsent == unsent_.end()) return false;
  open_bytes_ -= unsent->arguments.bytes.size();
  unsent_.erase(unsent);
  close_if_unused();
  return true;
}

bool ActorChannel::is_in_doubt(const detail::Outcome& outcome) {
  if (!incarnation_ || outcome.has_ended()) return false;
  CancelRequests& cancels = incarnation_->cancels;
  if (!cancels.has(outcome)) {
    const auto sent = std::ranges::find(incarnation_->calls, &outcome,
                                        [](const Sent& call) { return call.outcome.get(); });
    if (sent == incarnation_->calls.end()) return false;
    cancels.send(*incarnation_->link, sent->id, sent->outcome);
  }
  return cancels.awaits_answer(outcome, id_);
}

void ActorChannel::close_if_unused() {
  if (handles_ > 0 || has_open_calls()) return;
  auto& channels = connection_.tables().actors;
  const auto listed = channels.find(id_);
  if (listed == channels.end() || listed->second.get() != this) return;
  const std::shared_ptr<ActorChannel> alive = std::move(listed->second);
  channels.erase(listed);
  connection_.head().unsubscribe(id_);
  if (incarnation_) std::exchange(incarnation_, {})->link->close();
  hold_.reset();
  if (!owned_) return;
  proto::ToHead free;
  free.mutable_kill_actor()->set_id(id_);
  free.mutable_kill_actor()->set_unused(true);
  connection_.head().tell(free);
  group_.reset();
}

}  // namespace tuned::runtime
