#include "runtime/head/workloads/actors.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// A durable actor is tried again, since a passing fault of a node must not cost its state.
constexpr int max_failed_starts = 3;

std::string holder_of(const std::string& user, const std::string& name_space) {
  return user + '/' + (name_space.empty() ? "default" : name_space);
}

std::optional<Actors::Name> name_of(const proto::Spawn& spawn, const ScopeRecord& scope) {
  if (spawn.name().empty()) return std::nullopt;
  const bool lasting = spawn.detached() || !spawn.name_space().empty();
  return Actors::Name(lasting ? holder_of(scope.user, spawn.name_space()) : scope.names,
                      spawn.name());
}

}  // namespace

void Actors::spawn(proto::Spawn spawn, PeerId creator, const std::string& user,
                   const Claimant& claimant) {
  const std::string id = spawn.id();
  check_new_id(id, actors_.contains(id));
  ScopeRecord* scope = &scopes_.of_user(spawn.demand().scope(), user);

  const std::optional<Name> name = name_of(spawn, *scope);
  if (name && names_.contains(*name)) {
    throw Error(ErrorCode::already_exists,
                fmt::format("an actor named \"{}\" exists already. Use find, or another name.",
                            spawn.name()));
  }
  // A detached actor is the root of its own scope, with the same id, so it keeps nothing of its
  // creator's: not its group, and not its depth.
  const ScopeRecord apart{
      .id = id, .user = user, .job = id, .names = id, .program = scope->program};
  ResourceRequest request =
      scheduler_.vet({Workload::Kind::actor, id}, spawn.demand(), spawn.detached() ? apart : *scope,
                     spawn.detached() ? Claimant() : claimant);
  if (spawn.detached()) {
    scope = &scopes_.open_root(id, user, scope->program, true);
    scope->about.set_name(spawn.name());
  }

  if (name) names_[*name] = id;
  scope->workloads.insert(request.workload);
  scheduler_.enrol(request);
  Record& actor = actors_[id] = {.spawn = std::move(spawn),
                                 .user = user,
                                 .scope = scope->id,
                                 .name = name,
                                 .request = std::move(request),
                                 .creator = creator};
  actor.state.set_id(id);
  actor.state.set_is_durable(actor.spawn.body().durable());
  outbox_.touch(Entry::actor, id);
  seek_allocation(actor);
}

const Actors::Record* Actors::on_arguments(proto::ActorArguments given, PeerId creator) {
  Record* actor = look_up(actors_, given.id());
  if (actor == nullptr || actor->creator != creator || !actor->spawn.awaits_arguments() ||
      actor->state.has_dead()) {
    return nullptr;
  }
  if (given.has_failure()) {
    bury(*actor, given.failure());
    return nullptr;
  }
  stop_awaiting_arguments(*actor);
  actor->spawn.set_has_lineage(given.has_lineage());
  actor->spawn.mutable_body()->mutable_arguments()->swap(*given.mutable_arguments());
  actor->spawn.mutable_body()->mutable_handles()->Swap(given.mutable_handles());
  outbox_.touch(Entry::actor, given.id());
  if (actor->worker.empty()) seek_allocation(*actor);
  return actor;
}

void Actors::await_lost_argument(const std::string& id, const Request& request) {
  Record* actor = look_up(actors_, id);
  if (actor == nullptr || actor->creator != request.peer) {
    outbox_.reply(request);
    return;
  }
  actor->awaited_loss = request;
  answer_creator(*actor);
}

void Actors::answer_creator(Record& actor) {
  const bool may_need_more = actor.spawn.has_lineage();
  if (!actor.awaited_loss || (may_need_more && !actor.spawn.awaits_arguments())) return;
  proto::Reply& reply = outbox_.reply(*actor.awaited_loss);
  if (may_need_more) reply.set_lost_argument(actor.lost_argument);
  actor.awaited_loss.reset();
}

void Actors::stop_awaiting_arguments(Record& actor) {
  actor.spawn.set_awaits_arguments(false);
  const auto awaited = awaited_arguments_.find(actor.creator);
  if (awaited != awaited_arguments_.end()) awaited->second.erase(actor.spawn.id());
}

void Actors::recover(proto::SavedActor& saved, PeerId creator, const Claimant& claimant) {
  const std::string id = saved.spawn().id();
  ScopeRecord& scope = scopes_.of_user(saved.scope(), claimant.user);
  Record& actor = actors_[id] = {.spawn = std::move(*saved.mutable_spawn()),
                                 .user = scope.user,
                                 .scope = scope.id,
                                 .node_id = saved.node_id(),
                                 .state = saved.state(),
                                 .creator = creator};
  actor.request.workload = {Workload::Kind::actor, id};
  actor.request.claimant = claimant;
  scope.workloads.insert(actor.request.workload);
  outbox_.touch(Entry::actor, id);
  if (actor.state.has_dead()) return;
  actor.request = scheduler_.vet(actor.request.workload, actor.spawn.demand(), scope, claimant);
  scheduler_.enrol(actor.request);
  actor.name = name_of(actor.spawn, scope);
  if (actor.name) names_[*actor.name] = id;
  actor.has_launch = actor.spawn.detached();
  if (!actor.has_launch) awaited_launches_[creator].insert(id);
}

const ResourceRequest& Actors::recover_worker(const std::string& id, const std::string& worker) {
  actors_.at(id).worker = worker;
  return actors_.at(id).request;
}

void Actors::on_recovered() {
  for (auto& [id, actor] : actors_) {
    if (actor.worker.empty() && !actor.state.has_dead()) seek_allocation(actor);
  }
}

bool Actors::restate(proto::Spawn& spawn, PeerId creator) {
  const auto entry = actors_.find(spawn.id());
  if (entry == actors_.end() || entry->second.creator != creator) return false;
  Record& actor = entry->second;
  if (actor.has_launch || actor.state.has_dead()) return true;
  actor.has_launch = true;
  if (actor.spawn.awaits_arguments() != spawn.awaits_arguments()) {
    outbox_.touch(Entry::actor, spawn.id());
  }
  stop_awaiting_arguments(actor);
  actor.spawn.set_awaits_arguments(spawn.awaits_arguments());
  actor.spawn.mutable_body()->Swap(spawn.mutable_body());
  actor.spawn.mutable_demand()->mutable_launch()->swap(*spawn.mutable_demand()->mutable_launch());
  if (actor.worker.empty()) seek_allocation(actor);
  return true;
}

void Actors::on_caught_up(PeerId creator) {
  const auto awaited = awaited_launches_.extract(creator);
  if (!awaited) return;
  for (const std::string& id : awaited.mapped()) {
    Record* actor = look_up(actors_, id);
    if (actor == nullptr || actor->has_launch) continue;
    if (actor->worker.empty() && !actor->state.has_dead()) seek_allocation(*actor);
  }
}

void Actors::seek_allocation(Record& actor) {
  actor.worker.clear();
  if (actor.spawn.awaits_arguments()) {
    awaited_arguments_[actor.creator].insert(actor.spawn.id());
    return answer_creator(actor);
  }
  if (actor.has_launch) return scheduler_.enqueue(actor.request);
  if (awaited_launches_.contains(actor.creator)) return;
  bury(actor, failure(ErrorCode::unavailable,
                      fmt::format("{} cannot start again: the head has restarted, and the process "
                                  "that spawned it has ended. Only a detached actor outlasts both.",
                                  actor.spawn.demand().label())));
}

std::string Actors::find(const proto::FindActor& find, const std::string& user) {
  auto named = names_.end();
  if (find.name_space().empty()) {
    named = names_.find({scopes_.of_user(find.scope(), user).names, find.name()});
  }
  if (named == names_.end()) named = names_.find({holder_of(user, find.name_space()), find.name()});
  if (named == names_.end()) {
    throw Error(ErrorCode::not_found,
                find.name_space().empty()
                    ? fmt::format("no actor is named \"{}\" here, or in the namespace \"default\". "
                                  "To share one between programs, detach it or use a namespace.",
                                  find.name())
                    : fmt::format(R"(no actor is named "{}" in the namespace "{}".)", find.name(),
                                  find.name_space()));
  }
  const proto::Spawn& spawn = actors_.at(named->second).spawn;
  for (const proto::MethodName& method : find.methods()) {
    if (std::ranges::find(spawn.methods(), method.id()) != spawn.methods().end()) continue;
    throw Error(ErrorCode::invalid_argument,
                fmt::format("the actor \"{}\" is a {}, and lacks the method {}.", find.name(),
                            spawn.type(), method.text()));
  }
  return named->second;
}

void Actors::watch(const std::string& id, PeerId peer, const std::string& user, bool is_repeated) {
  const auto actor = actors_.find(id);
  if (actor == actors_.end() || actor->second.user != user) {
    proto::ActorState& state = *outbox_.to(peer).mutable_actor_state();
    state.set_id(id);
    *state.mutable_dead() =
        failure(ErrorCode::unavailable, "the actor is gone: what owned it has ended.");
    return;
  }
  const proto::ActorState& state = actor->second.state;
  if (state.has_started() || state.has_dead() || (is_repeated && state.has_restarting())) {
    (*outbox_.to(peer).mutable_actor_state() = state).set_is_repeated(is_repeated);
  }
  actor->second.watchers.insert(peer);
  watched_[peer].insert(id);
}

std::string Actors::kill(const proto::KillActor& kill, const std::string& user) {
  const auto actor = actors_.find(kill.id());
  if (actor == actors_.end() || actor->second.user != user) return {};
  std::string killed = kill.unused() ? "" : actor->second.worker;
  end(kill.id(), kill.unused() ? "had no handle left" : "was killed", kill.unused());
  return killed;
}

void Actors::move(const std::string& id, proto::Spawn spawn) {
  Record& actor = actors_.at(id);
  workers_.stop(actor.worker, proto::StopWorker::GENTLY);
  actor.spawn.mutable_body()->Swap(spawn.mutable_body());
  actor.spawn.mutable_demand()->mutable_launch()->swap(*spawn.mutable_demand()->mutable_launch());
  actor.has_launch = true;
  *actor.state.mutable_restarting() =
      failure(ErrorCode::unavailable, actor.spawn.demand().label() + " has left a draining node.");
  publish(actor);
  actor.state.set_incarnation(actor.state.incarnation() + 1);
  seek_allocation(actor);
}

void Actors::end(const std::string& id, const std::string& why, bool forget) {
  const auto entry = actors_.find(id);
  if (entry == actors_.end()) return;
  Record& actor = entry->second;
  outbox_.touch(Entry::actor, id);
  if (!actor.state.has_dead()) {
    workers_.stop(actor.worker, forget ? proto::StopWorker::GENTLY : proto::StopWorker::KILL);
    bury(actor,
         failure(ErrorCode::unavailable, fmt::format("{} {}.", actor.spawn.demand().label(), why)));
  }
  if (!forget) return;
  for (const PeerId peer : actor.watchers) watched_[peer].erase(id);
  scopes_.disown(actor.scope, actor.request.workload);
  actors_.erase(entry);
}

void Actors::bury(Record& actor, proto::Failure failure) {
  scheduler_.withdraw(actor.request.workload, actor.request.placement.group());
  stop_awaiting_arguments(actor);
  if (actor.name) names_.erase(*actor.name);
  if (actor.spawn.detached()) ended_scopes_.push_back(actor.scope);
  actor.worker.clear();
  drop_body(actor);
  if (std::exchange(actor.saved, std::nullopt)) {
    outbox_.touch(Entry::actor_state, actor.spawn.id());
    unrestartable_.emplace_back(actor.user, holder_of_state(actor.spawn.id()));
  }
  actor.spawn.mutable_demand()->clear_launch();
  *actor.state.mutable_dead() = std::move(failure);
  publish(actor);
}

void Actors::drop_body(Record& actor) {
  actor.spawn.clear_body();
  actor.spawn.clear_has_lineage();
  answer_creator(actor);
  unrestartable_.emplace_back(actor.user, actor.spawn.id());
}

void Actors::publish(const Record& actor) {
  outbox_.touch(Entry::actor, actor.spawn.id());
  for (const PeerId peer : actor.watchers) *outbox_.to(peer).mutable_actor_state() = actor.state;
}

void Actors::on_placed(const std::string& id, const Allocation& allocation) {
  Record& actor = actors_.at(id);
  actor.worker =
      workers_
          .hire(actor.request, allocation, actor.spawn.demand(), actor.scope, &actor.spawn.body())
          .id;
  actor.node_id = nodes_.at(allocation.node).id;
  actor.state.clear_departure();
  outbox_.touch(Entry::actor, id);
}

void Actors::on_worker_ready(const WorkerRecord& worker) {
  Record& actor = actors_.at(worker.workload.value().id);
  if (!actor.may_restart() && !actor.state.is_durable()) drop_body(actor);
  actor.failed_starts = 0;
  *actor.state.mutable_started() = worker.place.value();
  publish(actor);
}

void Actors::on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending) {
  Record& actor = actors_.at(worker.workload.value().id);
  if (!ending.lost_argument().empty() && actor.spawn.has_lineage() && !worker.place) {
    // The constructor never began, so this counts as no restart.
    actor.lost_argument = ending.lost_argument();
    actor.spawn.set_awaits_arguments(true);
    outbox_.touch(Entry::actor, actor.spawn.id());
    return seek_allocation(actor);
  }
  proto::Failure why = ending.failure();
  why.set_message(
      fmt::format("{} on {} {}", worker.label, ending.node_name(), ending.failure().message()));
  // A constructor that throws, or code that cannot be loaded, would do the same again.
  const bool was_lost = ending.crashed() || ending.node_lost();
  if (actor.state.is_durable() && !worker.place && (was_lost || actor.saved)) {
    const bool gives_up = !ending.node_lost() && ++actor.failed_starts == max_failed_starts;
    return gives_up ? bury(actor, std::move(why)) : seek_allocation(actor);
  }
  if (actor.state.has_departure()) {
    actor.state.set_moves(actor.state.moves() + 1);
  } else if (!actor.may_restart() || !was_lost) {
    return bury(actor, std::move(why));
  }

  *actor.state.mutable_restarting() = std::move(why);
  publish(actor);
  actor.state.set_incarnation(actor.state.incarnation() + 1);
  seek_allocation(actor);
}

void Actors::on_worker_unstarted(const WorkerRecord& worker) {
  seek_allocation(actors_.at(worker.workload.value().id));
}

void Actors::on_peer_lost(PeerId peer) {
  for (const std::string& id : watched_[peer]) actors_.at(id).watchers.erase(peer);
  watched_.erase(peer);
  if (const auto awaited = awaited_arguments_.extract(peer)) {
    for (const std::string& id : awaited.mapped()) {
      end(id, "cannot start: its creator ended before its constructor's futures did", false);
    }
  }
  on_caught_up(peer);
}

void Actors::take_calls(const std::string& id, const std::string& user) {
  const Record* actor = look_up(actors_, id);
  if (actor == nullptr || actor->user != user) return;
  if (const WorkerRecord* worker = workers_.find(actor->worker);
      worker != nullptr && worker->place) {
    outbox_.to(nodes_.at(worker->node).peer).set_take_calls(worker->id);
  }
}

const Actors::Record* Actors::durable_on(const std::string& worker) const {
  const WorkerRecord* record = workers_.find(worker);
  if (record == nullptr || !record->workload) return nullptr;
  const Record* actor = look_up(actors_, record->workload->id);
  return actor != nullptr && actor->worker == worker && actor->state.is_durable() ? actor : nullptr;
}

void Actors::save(const std::string& id, proto::SavedState state) {
  actors_.at(id).saved = std::move(state);
  outbox_.touch(Entry::actor_state, id);
}

void Actors::on_departure(const std::string& id, proto::Departure departure) {
  Record& actor = actors_.at(id);
  departure.set_worker(actor.worker);
  *actor.state.mutable_departure() = std::move(departure);
  outbox_.touch(Entry::actor, id);
}

void Actors::list(const Viewer& viewer, proto::Reply& reply) const {
  for (const auto& [id, actor] : actors_) {
    if (!viewer.sees(actor.user)) continue;
    proto::ActorRow& row = *reply.add_actors();
    row.set_id(id);
    row.set_user(actor.user);
    row.set_name(actor.spawn.name());
    row.set_type(actor.spawn.type());
    row.set_node_id(actor.node_id);
    row.set_alive(actor.state.has_started());
    row.set_pid(actor.state.started().pid());
    row.set_restarts(static_cast<int>(actor.restarts()));
    row.set_detached(actor.spawn.detached());
  }
}

}  // namespace tuned::runtime
