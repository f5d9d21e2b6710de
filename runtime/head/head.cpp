#include "runtime/head/head.hpp"

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

using proto::ToHead;

Head::Actions Head::on_message(PeerId link, ToHead message) {
  const PeerId sender = presence_.peer_on(link);
  const auto entry = peers_.find(sender);
  if (entry == peers_.end()) return {};
  if (message.has_greeting()) {
    greet(sender, message.greeting());
    return settle();
  }
  Peer& peer = entry->second;
  peer.has_spoken = true;
  try {
    if (peer.identity.role == Identity::Role::node) {
      on_node_message(peer, message);
    } else if (!message.is_repeated() || !on_repeated(peer, message)) {
      if (admit(peer, message)) on_user_message(peer, message);
    }
  } catch (const Error& error) {
    if (message.request() != 0) {
      *outbox_.reply({sender, message.request()}).mutable_failure() = to_proto(error);
    }
  }
  return settle();
}

void Head::on_user_message(Peer& peer, ToHead& message) {
  const std::string& user = peer.identity.user;
  const Request request{peer.id, message.request()};
  switch (message.kind_case()) {
    case ToHead::kHello:
      return welcome(peer, message.hello(), request);
    case ToHead::kOpenScope:
      open_scope(peer, message.open_scope());
      break;
    case ToHead::kDescribeScope:
      scopes_.of_user(message.describe_scope().id(), user).about = message.describe_scope().about();
      outbox_.touch(Entry::scope, message.describe_scope().id());
      break;
    case ToHead::kCloseScope:
      if (peer.scopes.erase(message.close_scope()) == 0) break;
      return close_scope(message.close_scope(),
                         request.number == 0 ? std::nullopt : std::optional(request), Cause{});
    case ToHead::kSpawn:
      spawn(peer, std::move(*message.mutable_spawn()));
      break;
    case ToHead::kFindActor: {
      const std::string actor = actors_.find(message.find_actor(), user);
      proto::Reply& reply = outbox_.reply(request);
      reply.set_actor_build(actors_.build_of(actor));
      return reply.set_actor(actor);
    }
    case ToHead::kWatchActor:
      return actors_.watch(message.watch_actor(), peer.id, user);
    case ToHead::kKillActor:
      peer.unshared.erase(message.kill_actor().id());
      actors_.kill(message.kill_actor(), user);
      break;
    case ToHead::kReferences:
      on_references(peer, message.references());
      break;
    case ToHead::kRequestLease:
      return leases_.request(std::move(*message.mutable_request_lease()), peer.id, user,
                             claimant_below(peer));
    case ToHead::kReturnLease:
      leases_.give_back(message.return_lease(), peer.id);
      break;
    case ToHead::kCanLeave:
      return leases_.on_can_leave(message.can_leave(), peer.id);
    case ToHead::kCaughtUp:
      leases_.on_caught_up(peer.id);
      return actors_.on_caught_up(peer.id);
    case ToHead::kFindObject:
      return find_object(peer, message.find_object(), request);
    case ToHead::kListStores:
      return list_stores(request);
    case ToHead::kDeliverTo:
      return deliver_to(peer, message.deliver_to(), request);
    case ToHead::kObjectFound:
      return forwarding_.on_object_found(message.object_found(), peer.id);
    case ToHead::kGlanceTaken:
      return forwarding_.on_glance_taken(std::move(*message.mutable_glance_taken()), peer.id);
    case ToHead::kReserve:
      reserve(peer, message.reserve());
      break;
    case ToHead::kAwaitGroup:
      ++groups_.of_user(message.await_group(), user).waiters;
      return outbox_.add(TellGroup{message.await_group(), GroupLife::Awaited{request}});
    case ToHead::kRemoveGroup:
      peer.unshared.erase(message.remove_group());
      remove_group(std::string(groups_.of_user(message.remove_group(), user).id));
      break;
    case ToHead::kWaiting:
      return on_waiting(peer, message.waiting());
    case ToHead::kTunnel:
      forwarding_.on_tunnel(std::move(*message.mutable_tunnel()), peer.id, job_program(peer));
      break;
    case ToHead::kOutputTaken:
      return forwarding_.on_output_taken(message.output_taken(), peer.id);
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
      if (on_command(peer, message)) return;
      return outbox_.add(Disconnect{peer.id, "it sent a message that only nodes may send"});
  }
  if (request.number != 0) outbox_.reply(request);
}

void Head::welcome(Peer& peer, const proto::About& about, const Request& request) {
  const std::string& user = peer.identity.user;
  // A program whose welcome was lost asks again, and must be one process with one name.
  const std::string job = peer.scopes.contains(peer.job) ? peer.job : settings_.chance.id();
  if (peer.scopes.insert(job).second) {
    ScopeRecord& scope = scopes_.open_root(job, user, peer.id, false);
    scope.about = about;
    scope.opener = peer.id;
    scope.opened_tick = object_places_.now();
  }
  if (peer.process().empty()) peer.job = job;
  if (is_lasting(peer.id)) outbox_.to(peer.id).mutable_ping();
  proto::Welcome& welcome = *outbox_.reply(request).mutable_welcome();
  welcome.set_job(job);
  welcome.set_node_timeout_s(static_cast<std::uint32_t>(settings_.node_timeout_s));
  welcome.set_user_secret_key(users_.at(user).direct_keys.secret_key);
}

void Head::open_scope(Peer& peer, const proto::OpenScope& open) {
  check_unused(open.id(), actors_, groups_);
  const std::string& user = peer.identity.user;
  // A trial's requests follow without waiting for an answer, and must hear why it is refused.
  if (scopes_.pass_on_stop(open.parent(), open.id(), user)) peer.scopes.insert(open.id());
  ScopeRecord& scope = scopes_.open(open.id(), scopes_.of_user(open.parent(), user),
                                    open.holds_names(), open.group());
  scope.about = open.about();
  scope.opener = peer.id;
  scope.opened_tick = object_places_.now();
  scope.logs.assign(open.logs().begin(), open.logs().end());
  peer.scopes.insert(open.id());
}

void Head::spawn(Peer& peer, proto::Spawn spawn) {
  const std::string id = spawn.id();
  check_unused(id, scopes_, groups_);
  const bool has_name = !spawn.name().empty();
  actors_.spawn(std::move(spawn), peer.id, peer.identity.user, claimant_below(peer));
  if (!has_name) peer.unshared[id] = Tenant::Kind::actor;
  const References::Handles& handles = actors_.all().at(id).spawn.body().handles();
  if (!handles.empty()) references_of(peer.identity.user).on_spawned(id, handles);
}

void Head::find_object(const Peer& peer, const proto::LostObject& object, const Request& request) {
  const PeerId program = scopes_.of_user(object.scope(), peer.identity.user).program;
  if (!peers_.contains(program)) throw Error(ErrorCode::not_found, "its program has ended.");
  forwarding_.find_object(object, request, program);
}

void Head::on_waiting(const Peer& peer, const proto::Waiting& waiting) {
  const WorkerRecord* worker = workers_.find(peer.identity.worker);
  if (worker == nullptr || !worker->grant) return;
  deadlocks_.on_waiting(*worker, peer.id, waiting);
  if (!waiting.waiting()) return ledger_.resume(*worker->grant);
  ledger_.lend(*worker->grant, {waiting.actors().begin(), waiting.actors().end()});
  placer_.reconsider();
}

Head::Actions Head::on_hook_result(const std::string& worker, const HookResult& result) {
  workers_.on_hook_result(worker, result);
  return settle();
}

void Head::evict(const Tenant& tenant, const Cause& cause, bool forget) {
  switch (tenant.kind) {
    case Tenant::Kind::actor:
      return actors_.end(tenant.id, cause.why, forget);
    case Tenant::Kind::lease:
      return leases_.end(tenant.id, cause.why, cause.code);
    case Tenant::Kind::group:
      return remove_group(tenant.id);
  }
}

void Head::close_scope(const std::string& id, std::optional<Request> request, const Cause& cause) {
  Closing closing{.request = request};
  for (const ScopeRecord& scope : scopes_.close(id)) {
    if (cause.code == ErrorCode::cancelled) {
      scopes_.mark_stopped(scope, {cause.code, "the experiment " + cause.why + '.'});
    }
    for (const Tenant& tenant : scope.tenants) {
      if (request && scope.id == scope.job && cause.code != ErrorCode::cancelled &&
          tenant.kind == Tenant::Kind::lease) {
        leases_.spare_worker(tenant.id, scope.program);
      }
      evict(tenant, cause, true);
    }
    for (const std::string& worker : scope.workers) {
      // Those that are busy have just been told how to end, which this does not soften.
      const WorkerRecord& record = *workers_.find(worker);
      const bool is_in_order = record.place || record.stopping == proto::StopWorker::GENTLY;
      workers_.stop(worker, is_in_order && !record.tenant ? proto::StopWorker::GENTLY
                                                          : proto::StopWorker::KILL);
    }
    closing.workers.insert(scope.workers.begin(), scope.workers.end());
    for (const PoolId node : scope.nodes) closing.folders.emplace_back(node, scope.id);
    object_places_.on_scope_ended(scope);
    if (scope.parent.empty()) on_process_lost(scope.user, scope.id, scope.id);
  }
  closings_.push_back(std::move(closing));
}

void Head::finish_closings() {
  std::erase_if(closings_, [this](const Closing& closing) {
    if (!closing.workers.empty()) return false;
    for (const auto& [pool, scope] : closing.folders) {
      const auto node = nodes_.all().find(pool);
      if (node != nodes_.all().end()) outbox_.to(node->second.peer).set_drop_files(scope);
    }
    if (closing.request) outbox_.reply(*closing.request);
    return true;
  });
}

Head::Actions Head::on_tick() {
  users_.on_tick();
  workers_.on_tick();
  placer_.on_tick();
  tick_references();
  return settle();
}

Claimant Head::claimant_below(const Peer& peer) {
  const WorkerRecord* worker = workers_.find(peer.identity.worker);
  if (worker == nullptr) return {};
  return {.depth = worker->claimant.depth + 1, .serves = worker->claimant.serves};
}

std::optional<PeerId> Head::job_program(const Peer& peer) {
  const WorkerRecord* worker = workers_.find(peer.identity.worker);
  const ScopeRecord* scope = worker == nullptr ? nullptr : scopes_.find(worker->owner);
  if (scope == nullptr || scope->detached) return std::nullopt;
  return scope->program;
}

Head::Actions Head::settle() {
  for (const Tenant& tenant : placer_.take_stranded()) {
    evict(tenant, {"can run only on a node that was lost"}, false);
  }
  // Either kind of ending may bring about the other.
  for (bool has_more = true; has_more;) {
    const std::map<std::string, proto::Ending> unstarted = workers_.take_unstarted();
    for (const auto& [worker, ending] : unstarted) on_worker_exit(worker, ending);
    const std::vector<std::string> ended = actors_.take_ended_scopes();
    for (const std::string& scope : ended) close_scope(scope);
    has_more = settle_references() || !unstarted.empty() || !ended.empty();
  }
  finish_closings();
  for (std::vector<Placer::Placed> placed; !(placed = placer_.place()).empty();) {
    for (const auto& [tenant, seat] : placed) {
      if (tenant.kind == Tenant::Kind::actor) place_actor(tenant.id, seat);
      if (tenant.kind == Tenant::Kind::lease) leases_.on_placed(tenant.id, seat);
      if (tenant.kind == Tenant::Kind::group)
        outbox_.add(TellGroup{tenant.id, GroupLife::Placed{}});
    }
  }
  leases_.recall();

  Actions actions = outbox_.take();
  note_introductions(actions);
  presence_.route(actions);
  Save save;
  for (const EntryKey& key : outbox_.take_touched()) save.changes[key] = entry_for(key);
  if (!save.changes.empty()) actions.emplace(actions.begin(), std::move(save));
  return actions;
}

}  // namespace tuned::runtime
