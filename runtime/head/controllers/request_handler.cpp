#include "runtime/head/controllers/request_handler.hpp"

#include <algorithm>

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

using proto::ToHead;

void RequestHandler::on_message(PeerRecord& peer, ToHead& message) {
  const std::string& user = peer.identity.user;
  const Request request{peer.id, message.request()};
  switch (message.kind_case()) {
    case ToHead::kHello:
      return welcome(peer, message.hello(), request);
    case ToHead::kOpenScope:
      open_scope(peer, message.open_scope());
      break;
    case ToHead::kDescribeScope:
      state_.scopes.of_user(message.describe_scope().id(), user).about =
          message.describe_scope().about();
      state_.outbox.touch(Entry::scope, message.describe_scope().id());
      break;
    case ToHead::kCloseScope:
      if (peer.scopes.erase(message.close_scope()) == 0) break;
      return teardown_.close_scope(message.close_scope(),
                                   request.number == 0 ? std::nullopt : std::optional(request), {});
    case ToHead::kSpawn:
      spawn(peer, std::move(*message.mutable_spawn()));
      break;
    case ToHead::kMoveActor:
      move_actor(peer, std::move(*message.mutable_move_actor()));
      break;
    case ToHead::kActorArguments:
      on_arguments(peer, std::move(*message.mutable_actor_arguments()));
      break;
    case ToHead::kAwaitLostArgument:
      return state_.actors.await_lost_argument(message.await_lost_argument(), request);
    case ToHead::kListContents:
      *state_.outbox.reply(request).mutable_contents() =
          references_.of(user).objects_inside(message.list_contents().things());
      return;
    case ToHead::kFindActor: {
      const std::string actor = state_.actors.find(message.find_actor(), user);
      proto::Reply& reply = state_.outbox.reply(request);
      reply.set_actor_build(state_.actors.all().at(actor).spawn.build());
      return reply.set_actor(actor);
    }
    case ToHead::kWatchActor:
      return state_.actors.watch(message.watch_actor(), peer.id, user);
    case ToHead::kKillActor:
      peer.unshared.erase(message.kill_actor().id());
      return teardown_.reply_after_exit(state_.actors.kill(message.kill_actor(), user), request);
    case ToHead::kReferences:
      references_.on_report(peer, message.references());
      break;
    case ToHead::kRequestLease:
      return state_.leases.request(std::move(*message.mutable_request_lease()), peer.id, user,
                                   state_.claimant_below(peer));
    case ToHead::kReturnLease:
      return teardown_.reply_after_exit(state_.leases.give_back(message.return_lease(), peer.id),
                                        request);
    case ToHead::kCanLeave:
      return state_.leases.on_can_leave(message.can_leave(), peer.id);
    case ToHead::kCaughtUp:
      state_.leases.on_caught_up(peer.id);
      return state_.actors.on_caught_up(peer.id);
    case ToHead::kFindObject:
      return find_object(peer, message.find_object(), request);
    case ToHead::kListStores:
      return nodes_.list_stores(request);
    case ToHead::kDeliverTo:
      return deliver_to(peer, message.deliver_to(), request);
    case ToHead::kTakeCalls:
      state_.actors.take_calls(message.take_calls(), user);
      break;
    case ToHead::kSaveState:
    case ToHead::kLoadState:
    case ToHead::kDepart:
      return on_durable(peer, message, request);
    case ToHead::kObjectFound:
      return state_.forwarding.on_object_found(message.object_found(), peer.id);
    case ToHead::kSnapshotTaken:
      return state_.forwarding.on_snapshot_taken(std::move(*message.mutable_snapshot_taken()),
                                                 peer.id);
    case ToHead::kReserve:
      groups_.reserve(peer, message.reserve());
      break;
    case ToHead::kAwaitGroup:
      ++state_.groups.of_user(message.await_group(), user).waiters;
      return state_.outbox.add(TellGroup{message.await_group(), GroupLife::Awaited{request}});
    case ToHead::kRemoveGroup:
      peer.unshared.erase(message.remove_group());
      groups_.remove(std::string(state_.groups.of_user(message.remove_group(), user).id));
      break;
    case ToHead::kWaiting:
      return on_waiting(peer, message.waiting());
    case ToHead::kTunnel:
      state_.forwarding.on_tunnel(std::move(*message.mutable_tunnel()), peer.id, job_program(peer));
      break;
    case ToHead::kOutputTaken:
      return state_.forwarding.on_output_taken(message.output_taken(), peer.id);
    case ToHead::kWatchNodes:
      peer.node_watches.insert(message.watch_nodes());
      break;
    case ToHead::kUnwatchNodes:
      peer.node_watches.erase(message.unwatch_nodes());
      break;
    case ToHead::kPong:
      peer.silent_s = 0;
      return;
    case ToHead::kNodeHello:
      throw Error(ErrorCode::permission_denied,
                  "this is a user's ticket. A node joins with node.ticket.");
    default:
      if (commands_.on_command(peer, message)) return;
      return state_.outbox.add(Disconnect{peer.id, "it sent a message that only nodes may send"});
  }
  if (request.number != 0) state_.outbox.reply(request);
}

bool RequestHandler::on_repeated(PeerRecord& peer, proto::ToHead& message) {
  const std::string& user = peer.identity.user;
  bool is_done = false;
  switch (message.kind_case()) {
    case ToHead::kOpenScope:
      is_done = peer.scopes.contains(message.open_scope().id());
      break;
    case ToHead::kReserve: {
      const GroupRecord* group = state_.groups.find(message.reserve().id());
      is_done = group != nullptr && group->creator == peer.id;
      break;
    }
    case ToHead::kSpawn:
      // With request 0, the spawn was answered before, and only restores what the journal omits.
      is_done = state_.actors.restate(*message.mutable_spawn(), peer.id) || message.request() == 0;
      break;
    case ToHead::kRequestLease:
      is_done = state_.leases.restate(message.request_lease(), peer.id);
      break;
    case ToHead::kWatchActor:
      state_.actors.watch(message.watch_actor(), peer.id, user, true);
      return true;
    case ToHead::kReferences:
      is_done = true;  // Earlier reports may be lost, and a full report follows.
      break;
    case ToHead::kWatchNodes:
      state_.outbox.to(peer.id).set_nodes_changed(message.watch_nodes());
      break;
    case ToHead::kAddUser: {
      const auto added = state_.users.all().find(message.add_user().name());
      is_done = user == admin_name && added != state_.users.all().end() &&
                added->second.ticket == message.add_user().public_key();
      break;
    }
    case ToHead::kRemoveUser:
      is_done = user == admin_name && !state_.users.all().contains(message.remove_user());
      break;
    default:
      break;
  }
  if (is_done && message.request() != 0) state_.outbox.reply({peer.id, message.request()});
  return is_done;
}

void RequestHandler::welcome(PeerRecord& peer, const proto::About& about, const Request& request) {
  const std::string& user = peer.identity.user;
  // A program whose Welcome was lost says hello again, and must get the same job id.
  const std::string job = peer.scopes.contains(peer.job) ? peer.job : state_.settings.random.id();
  if (peer.scopes.insert(job).second) {
    ScopeRecord& scope = state_.scopes.open_root(job, user, peer.id, false);
    scope.about = about;
    scope.opener = peer.id;
    scope.opened_tick = state_.object_collector.now();
  }
  if (peer.process().empty()) peer.job = job;
  if (is_lasting(peer.id)) state_.outbox.to(peer.id).mutable_ping();
  proto::Welcome& welcome = *state_.outbox.reply(request).mutable_welcome();
  welcome.set_job(job);
  welcome.set_node_timeout_s(static_cast<std::uint32_t>(state_.settings.node_timeout_s));
  welcome.set_user_secret_key(state_.users.at(user).direct_keys.secret_key);
}

void RequestHandler::open_scope(PeerRecord& peer, const proto::OpenScope& open) {
  check_unused(open.id(), state_.actors, state_.groups);
  const std::string& user = peer.identity.user;
  // A trial sends more requests without awaiting this reply, and they must get the same refusal.
  if (state_.scopes.pass_on_stop(open.parent(), open.id(), user)) peer.scopes.insert(open.id());
  ScopeRecord& scope = state_.scopes.open(open.id(), state_.scopes.of_user(open.parent(), user),
                                          open.holds_names(), open.group());
  scope.about = open.about();
  scope.opener = peer.id;
  scope.opened_tick = state_.object_collector.now();
  scope.logs.assign(open.logs().begin(), open.logs().end());
  peer.scopes.insert(open.id());
}

void RequestHandler::spawn(PeerRecord& peer, proto::Spawn spawn) {
  const std::string id = spawn.id();
  check_unused(id, state_.scopes, state_.groups);
  const bool has_name = !spawn.name().empty();
  state_.actors.spawn(std::move(spawn), peer.id, peer.identity.user, state_.claimant_below(peer));
  if (!has_name) peer.unshared[id] = Workload::Kind::actor;
  const References::Handles& handles = state_.actors.all().at(id).spawn.body().handles();
  if (!handles.empty()) references_.of(peer.identity.user).on_spawned(id, handles);
}

void RequestHandler::move_actor(const PeerRecord& peer, proto::Spawn spawn) {
  const WorkerRecord* worker = state_.workers.find(peer.identity.worker);
  // A worker that has been told to stop has no workload, so a repeat does nothing.
  if (worker == nullptr || !worker->workload || worker->workload->kind != Workload::Kind::actor) {
    return;
  }
  const std::string id = worker->workload->id;
  state_.actors.move(id, std::move(spawn));
  const References::Handles& handles = state_.actors.all().at(id).spawn.body().handles();
  if (!handles.empty()) references_.of(peer.identity.user).on_spawned(id, handles);
}

void RequestHandler::on_arguments(const PeerRecord& peer, proto::ActorArguments given) {
  const Actors::Record* actor = state_.actors.on_arguments(std::move(given), peer.id);
  if (actor == nullptr || actor->spawn.body().handles().empty()) return;
  References& references = references_.of(peer.identity.user);
  references.drop_arguments(actor->spawn.id());  // Earlier ones, of which one was lost.
  references.on_spawned(actor->spawn.id(), actor->spawn.body().handles());
}

void RequestHandler::find_object(const PeerRecord& peer, const proto::LostObject& object,
                                 const Request& request) {
  const PeerId program = state_.scopes.of_user(object.scope(), peer.identity.user).program;
  if (!state_.peers.contains(program)) throw Error(ErrorCode::not_found, "its program has ended.");
  state_.forwarding.find_object(object, request, program);
}

void RequestHandler::on_waiting(const PeerRecord& peer, const proto::Waiting& waiting) {
  const WorkerRecord* worker = state_.workers.find(peer.identity.worker);
  if (worker == nullptr || !worker->grant) return;
  state_.deadlocks.on_waiting(*worker, peer.id, waiting);
  if (!waiting.waiting()) return state_.ledger.resume(*worker->grant);
  const bool awaits_channel = std::ranges::any_of(waiting.actors(), [&](const std::string& id) {
    const Actors::Record* actor = look_up(state_.actors.all(), id);
    return actor != nullptr && actor->user == worker->user &&
           actor->spawn.demand().placement().is_channel();
  });
  state_.ledger.lend(*worker->grant, {waiting.actors().begin(), waiting.actors().end()},
                     awaits_channel && worker->place ? worker->place->max_workers() : 0);
  state_.scheduler.reconsider();
}

void RequestHandler::deliver_to(const PeerRecord& peer, const proto::ActorIds& actors,
                                const Request& request) {
  std::set<std::string> ending = peer.scopes;
  const WorkerRecord* own = state_.workers.find(peer.identity.worker);
  if (own != nullptr && own->workload && own->workload->kind == Workload::Kind::lease) {
    const ResourceRequest& lease = state_.leases.at(own->workload->id).request;
    if (lease.shape.empty()) ending.insert(lease.scope);  // A session's lease, not a task's.
  }
  std::vector<std::string> outliving;
  for (const std::string& id : actors.ids()) {
    const Actors::Record* actor = look_up(state_.actors.all(), id);
    if (actor == nullptr || actor->user != peer.identity.user) continue;
    const ScopeRecord* scope = state_.scopes.find(actor->scope);
    while (scope != nullptr && !ending.contains(scope->id))
      scope = state_.scopes.find(scope->parent);
    if (scope != nullptr) continue;
    outliving.push_back(id);
    state_.actors.take_calls(id, peer.identity.user);
  }
  state_.outbox.reply(request).mutable_outliving()->Assign(outliving.begin(), outliving.end());
}

void RequestHandler::on_durable(const PeerRecord& peer, ToHead& message, const Request& request) {
  const Actors::Record* actor = state_.actors.durable_on(peer.identity.worker);
  if (actor == nullptr) {
    throw Error(ErrorCode::unavailable, "the actor has ended, or runs in another process now.");
  }
  const std::string& id = actor->spawn.id();
  if (message.has_depart()) state_.actors.on_departure(id, std::move(*message.mutable_depart()));
  if (message.has_save_state()) {
    const References::Handles& handles = message.save_state().handles();
    if (!handles.empty() || (actor->saved && !actor->saved->handles().empty())) {
      // The state holds its handles as a constructor's arguments do.
      References& references = references_.of(actor->user);
      references.drop_arguments(Actors::holder_of_state(id));
      references.on_spawned(Actors::holder_of_state(id), handles);
    }
    state_.actors.save(id, std::move(*message.mutable_save_state()));
  }
  proto::Reply& reply = state_.outbox.reply(request);
  reply.set_is_state_safe(actor->saved.has_value());
  if (message.has_load_state() && actor->saved) *reply.mutable_state() = *actor->saved;
}

std::optional<PeerId> RequestHandler::job_program(const PeerRecord& peer) {
  const WorkerRecord* worker = state_.workers.find(peer.identity.worker);
  const ScopeRecord* scope = worker == nullptr ? nullptr : state_.scopes.find(worker->owner);
  if (scope == nullptr || scope->detached) return std::nullopt;
  return scope->program;
}

/// A refused actor or group stays in the wait queue, since it may serve other callers later.
void RequestHandler::break_deadlocks() {
  constexpr ErrorCode code = ErrorCode::invalid_argument;
  for (const auto& [request, waiter, why] : state_.deadlocks.on_second()) {
    if (request.kind == Workload::Kind::lease) {
      state_.leases.end(request.id, why, code);
    } else if (request.kind == Workload::Kind::group) {
      const Error error(code, "the placement group " + why + '.');
      state_.outbox.add(TellGroup{request.id, GroupLife::Deadlocked{waiter, error}});
    } else {
      proto::ActorState& state = *state_.outbox.to(waiter).mutable_actor_state();
      state.set_id(request.id);
      *state.mutable_deadlocked() =
          failure(code, state_.actors.all().at(request.id).request.label + ' ' + why + '.');
    }
  }
}

}  // namespace tuned::runtime
