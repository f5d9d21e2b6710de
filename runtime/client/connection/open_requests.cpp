#include "runtime/client/connection/open_requests.hpp"

namespace tuned::runtime {

namespace {

using proto::ToHead;

/// More releases than one process sends in the second of journal that a power cut may lose.
constexpr std::size_t max_releases = 8192;

bool is_release(const ToHead& message) {
  return message.has_close_scope() || message.has_remove_group() || message.has_kill_actor();
}

}  // namespace

bool OpenRequests::must_arrive(const ToHead& message) {
  switch (message.kind_case()) {
    case ToHead::kOpenScope:
    case ToHead::kDescribeScope:
    case ToHead::kCloseScope:
    case ToHead::kKillActor:
    case ToHead::kReturnLease:
    case ToHead::kRemoveGroup:
      return true;
    case ToHead::kTunnel:
      return message.tunnel().has_open() || message.tunnel().has_close();
    default:
      return false;
  }
}

void OpenRequests::on_told(const ToHead& message) {
  if (message.request() != 0) unanswered_[message.request()] = message;
  switch (message.kind_case()) {
    case ToHead::kRequestLease:
      return follow(message.request_lease().id(), message);
    case ToHead::kWatchActor:
      return follow(message.watch_actor(), message);
    case ToHead::kWatchNodes:
      return follow(message.watch_nodes(), message);
    case ToHead::kCanLeave:
      if (proto::RequestLease* request = lease(message.can_leave())) request->set_can_leave(true);
      return;
    case ToHead::kWaiting:
      waiting_ = message.waiting();
      return;
    default:
      return;
  }
}

void OpenRequests::on_heard(const proto::FromHead& message) {
  if (message.has_reply()) on_reply(message);
  if (message.lease_state().has_granted()) {
    if (proto::RequestLease* request = lease(message.lease_state().id())) {
      request->set_was_granted(true);
      request->mutable_demand()->clear_launch();
    }
  }
  const proto::ActorState& state = message.actor_state();
  if (const auto spawn = spawns_.find(state.id()); spawn != spawns_.end()) {
    if (state.has_dead() || (state.has_started() && spawn->second.max_restarts() == 0)) {
      spawns_.erase(spawn);
    }
  }
}

void OpenRequests::on_reply(const proto::FromHead& message) {
  const auto asked = unanswered_.extract(message.request());
  if (!asked || message.reply().has_failure()) return;
  if (is_release(asked.mapped())) {
    releases_.emplace_back(std::move(asked.mapped())).clear_request();
    if (releases_.size() > max_releases) releases_.pop_front();
    return;
  }
  if (asked.mapped().has_actor_arguments()) {
    proto::ActorArguments& given = *asked.mapped().mutable_actor_arguments();
    if (const auto spawn = spawns_.find(given.id()); spawn != spawns_.end()) {
      spawn->second.set_awaits_arguments(given.has_failure());
      spawn->second.mutable_body()->mutable_arguments()->swap(*given.mutable_arguments());
      spawn->second.mutable_body()->mutable_handles()->Swap(given.mutable_handles());
    }
  }
  if (!asked.mapped().has_spawn()) return;
  proto::Spawn& spawn = *asked.mapped().mutable_spawn();
  if (!spawn.detached()) spawns_[spawn.id()].Swap(&spawn);
}

void OpenRequests::follow(const std::string& id, const ToHead& message) {
  forget(id);
  followed_[places_[id] = ++last_place_] = message;
}

void OpenRequests::forget(const std::string& id) {
  if (const auto place = places_.extract(id)) followed_.erase(place.mapped());
}

proto::RequestLease* OpenRequests::lease(const std::string& id) {
  const auto place = places_.find(id);
  if (place == places_.end()) return nullptr;
  ToHead& message = followed_.at(place->second);
  return message.has_request_lease() ? message.mutable_request_lease() : nullptr;
}

std::vector<ToHead> OpenRequests::restate() const {
  std::vector<ToHead> messages(releases_.begin(), releases_.end());
  for (const auto& [id, spawn] : spawns_) {
    *messages.emplace_back().mutable_spawn() = spawn;
    if (!places_.contains(id)) messages.emplace_back().set_watch_actor(id);  // To learn of its end.
  }
  for (const auto& [number, message] : unanswered_) messages.push_back(message);
  for (const auto& [place, message] : followed_) messages.push_back(message);
  if (waiting_) *messages.emplace_back().mutable_waiting() = *waiting_;
  messages.emplace_back().mutable_caught_up();
  for (ToHead& message : messages) message.set_is_repeated(true);
  return messages;
}

}  // namespace tuned::runtime
