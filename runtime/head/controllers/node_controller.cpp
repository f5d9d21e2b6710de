#include "runtime/head/controllers/node_controller.hpp"

#include <algorithm>
#include <functional>

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

using proto::ToHead;

constexpr std::size_t stores_to_move_to = 4;
/// More than stores_to_move_to, since nodes that were skipped during a move may be back.
constexpr std::size_t stores_to_look_in = 8;

bool takes_objects(const NodeRecord& node) {
  return !node.is_draining && !node.is_away && node.fault.empty();
}

/// The live nodes that may have a drained node's objects: the head's own, then the others by age.
/// The order is stable, so nobody records where an object went.
std::vector<const NodeRecord*> by_preference(const Nodes& nodes) {
  std::vector<const NodeRecord*> live;
  for (const auto& [pool, node] : nodes.all()) {
    if (node.alive) live.push_back(&node);
  }
  std::ranges::stable_partition(live, &NodeRecord::is_home);
  return live;
}

/// The ids of the nodes without a worker, a reserved bundle or an object.
std::set<std::string> idle_nodes(const HeadState& state) {
  std::set<PoolId> busy;
  for (const auto& [id, worker] : state.workers.all()) busy.insert(worker.node);
  for (const auto& [id, group] : state.groups.all()) {
    for (const PoolId node : group.held_nodes()) busy.insert(node);
  }
  std::set<std::string> idle;
  for (const auto& [pool, node] : state.nodes.all()) {
    if (node.alive && !node.is_away && !node.holds_objects && !busy.contains(pool)) {
      idle.insert(node.id);
    }
  }
  return idle;
}

}  // namespace

WorkerRecord* NodeController::worker_of(const PeerRecord& node, const std::string& id) {
  // A node that was cut off may report late, and none may speak for another's workers.
  WorkerRecord* worker = state_.workers.find(id);
  return worker != nullptr && worker->node == node.node ? worker : nullptr;
}

void NodeController::on_message(PeerRecord& peer, ToHead& message) {
  state_.peer_sessions.expect(peer.id, state_.settings.node_timeout_s);
  switch (message.kind_case()) {
    case ToHead::kNodeHello:
      return state_.users.on_node(peer.id);
    case ToHead::kUsersKnown:
      return state_.users.on_node_knows(peer.id, message.users_known());
    case ToHead::kJoin:
      if (!peer.node) join(peer, message.join());
      return;
    case ToHead::kRejoin:
      return rejoin(peer, message.rejoin());
    case ToHead::kPing:
      if (peer.node) on_ping(state_.nodes.at(*peer.node), message.ping());
      state_.outbox.to(peer.id).mutable_pong();
      return;
    case ToHead::kDrain:
      if (peer.node) drain(*peer.node);
      return;
    case ToHead::kMoveObjects:
      return move_objects(peer);
    case ToHead::kWorkerReady:
      return on_worker_ready(peer, std::move(*message.mutable_worker_ready()));
    case ToHead::kWorkerExited:
      if (worker_of(peer, message.worker_exited().id()) != nullptr) {
        teardown_.on_worker_exit(message.worker_exited().id(), message.worker_exited().ending());
      }
      return;
    case ToHead::kOutput:
      return on_output(peer, std::move(*message.mutable_output()));
    case ToHead::kFencePassed:
      if (const WorkerRecord* worker = worker_of(peer, message.fence_passed().worker())) {
        references_.of(worker->user).on_fence_passed(message.fence_passed());
      }
      return;
    case ToHead::kScopeUsed:
      return on_scope_used(peer, message.scope_used());
    default:
      throw Error(
          ErrorCode::permission_denied,
          "this is a node's ticket, which can only join. Use a user's ticket, or admin.ticket.");
  }
}

void NodeController::on_ping(NodeRecord& node, const proto::Ping& ping) {
  node.holds_objects = ping.holds_objects();
  // A private cluster has only this node, so its work must fail with the fault, and not wait.
  if (!state_.settings.may_grow) return;
  if (std::exchange(node.fault, ping.fault()) != ping.fault()) state_.on_nodes_changed();
}

void NodeController::on_output(const PeerRecord& node, proto::Output output) {
  const WorkerRecord* worker = worker_of(node, output.worker());
  if (worker == nullptr) return;
  output.set_origin(worker->label + " on " + state_.nodes.at(worker->node).name);
  if (!worker->user.empty()) state_.output.add(*worker, output);
  const bool present = state_.peers.contains(worker->program);
  state_.forwarding.on_output(std::move(output), node.id,
                              present ? std::optional(worker->program) : std::nullopt);
}

void NodeController::on_scope_used(const PeerRecord& node, const std::string& id) {
  if (ScopeRecord* scope = state_.scopes.find(id); scope != nullptr && node.node) {
    scope->nodes.insert(*node.node);
  } else if (node.node) {
    state_.object_collector.keep(id, *node.node);
    state_.outbox.to(node.id).set_drop_files(id);
  } else {
    state_.outbox.to(node.id).set_drop_scope(id);
  }
  state_.object_collector.repeat_drops(id, node.id);
}

void NodeController::join(PeerRecord& peer, const proto::Join& join) {
  try {
    if (const NodeRecord* old = state_.nodes.replaced_by(join)) {
      teardown_.dismiss(
          PeerId(old->peer),
          {ErrorCode::already_exists, "another node has joined with this one's name and state."});
    }
    NodeRecord& node = state_.nodes.join(state_.settings.random.id(), peer.id, join);
    node.is_home = peer.identity.is_own_node;
    peer.node = node.pool;
    tell_joined(node);
  } catch (const Error& error) {
    *state_.outbox.to(peer.id).mutable_joined()->mutable_failure() = to_proto(error);
  }
}

void NodeController::tell_joined(const NodeRecord& node) {
  proto::Joined& joined = *state_.outbox.to(node.peer).mutable_joined();
  joined.set_name(node.name);
  joined.set_timeout_s(static_cast<std::uint32_t>(state_.settings.node_timeout_s));
  *joined.mutable_home_store() = state_.nodes.home()->store;
  state_.on_nodes_changed();
}

void NodeController::rejoin(PeerRecord& peer, const proto::Rejoin& rejoin) {
  if (!peer.node)
    return teardown_.dismiss(peer.id, {ErrorCode::unavailable, "the head does not know it."});
  state_.nodes.on_back(*peer.node, rejoin.join());
  for (const proto::WorkerExited& exited : rejoin.exited()) {
    if (worker_of(peer, exited.id()) != nullptr)
      teardown_.on_worker_exit(exited.id(), exited.ending());
  }
  const std::set<std::string> present(rejoin.workers().begin(), rejoin.workers().end());
  for (const std::string& id : std::exchange(peer.doubted_workers, {})) {
    const WorkerRecord* worker = worker_of(peer, id);
    if (worker == nullptr || present.contains(id)) continue;
    teardown_.on_worker_exit(id, lost("was lost while the head was out of reach."),
                             worker->place.has_value());
  }
  for (const proto::WorkerPlace& place : rejoin.ready()) on_worker_ready(peer, place);
  for (const std::string& id : present) state_.workers.repeat_stop(id, peer.id);
  for (const std::string& scope : rejoin.scopes()) on_scope_used(peer, scope);
  tell_joined(state_.nodes.at(*peer.node));
}

/// Revokes the leases that use the node, and then the pools' actors there. Sends it `drained` once
/// none is left.
void NodeController::drain(PoolId pool) {
  NodeRecord& node = state_.nodes.at(pool);
  if (!std::exchange(node.is_draining, true)) state_.on_nodes_changed();
  bool is_busy = false;
  for (const auto& [id, worker] : state_.workers.all()) {
    if (!worker.workload || worker.workload->kind != Workload::Kind::lease) continue;
    const GroupRecord* group = worker.bundle ? state_.groups.find(worker.bundle->first) : nullptr;
    const bool is_of_trial = group != nullptr && group->is_of_trial;
    if (worker.node == pool || (is_of_trial && std::ranges::count(group->held_nodes(), pool) > 0)) {
      state_.leases.recall(worker.workload->id);
      is_busy = node.had_work = true;
    }
  }
  if (is_busy || recall_pool_actors(pool)) return;
  state_.outbox.to(node.peer).set_drained(node.had_work);
}

/// Only a pool knows that no call is on its way to an actor, so the pool ends the actor. One whose
/// owner is on this node keeps its actors, since the owner's last calls may need them.
bool NodeController::recall_pool_actors(PoolId node) {
  bool has_any = false;
  for (const auto& [id, actor] : state_.actors.all()) {
    if (!actor.spawn.is_of_pool()) continue;
    const WorkerRecord* worker = state_.workers.find(actor.worker);
    const auto creator = state_.peers.find(actor.creator);
    if (worker == nullptr || worker->node != node || creator == state_.peers.end()) continue;
    const WorkerRecord* owner = state_.workers.find(creator->second.identity.worker);
    if (owner != nullptr && owner->node == node) continue;
    proto::ActorState& notice = *state_.outbox.to(actor.creator).mutable_actor_state();
    notice.set_id(id);
    notice.mutable_leaving();
    has_any = true;
  }
  return has_any;
}

void NodeController::list_pending_demand(proto::Reply& reply) const {
  state_.scheduler.list_pending_demand(reply);
  state_.nodes.list({}, admin_name, reply);
  const std::set<std::string> idle = idle_nodes(state_);
  for (proto::NodeRow& row : *reply.mutable_nodes()) row.set_is_idle(idle.contains(row.id()));
}

/// Checks that the node is idle and drains it in one step, so that no work lands in between.
void NodeController::retire(const std::string& node) {
  if (!idle_nodes(state_).contains(node))
    throw Error(ErrorCode::unavailable, "the node is not idle.");
  drain(state_.nodes.find(node)->pool);
}

void NodeController::on_worker_ready(const PeerRecord& node, proto::WorkerPlace place) {
  WorkerRecord* worker = worker_of(node, place.id());
  if (worker == nullptr || worker->place) return;
  place.set_node_name(state_.nodes.at(worker->node).name);
  *place.mutable_store() = state_.nodes.at(worker->node).store;
  worker->place = std::move(place);
  state_.outbox.touch(Entry::worker, worker->id);
  if (!worker->workload) return;
  if (worker->workload->kind == Workload::Kind::actor)
    return state_.actors.on_worker_ready(*worker);
  state_.leases.on_worker_ready(*worker);
}

bool NodeController::on_relay_call(const std::string& user, const net::Key& listener,
                                   const net::Key& pass) {
  const WorkerRecord* worker = state_.workers.find_by_key(listener);
  if (!state_.users.all().contains(user) || (worker != nullptr && worker->user != user))
    return false;
  const auto node = worker != nullptr
                        ? state_.nodes.all().find(worker->node)
                        : std::ranges::find_if(state_.nodes.all(), [&](const auto& entry) {
                            return entry.second.store.public_key() == listener;
                          });
  if (node == state_.nodes.all().end() || !node->second.alive || node->second.is_away) return false;
  proto::DialRelay& order = *state_.outbox.to(node->second.peer).mutable_dial_relay();
  if (worker != nullptr) order.set_worker(worker->id);
  order.set_user(state_.users.at(user).name_on_nodes());
  order.set_secret_key(pass);
  return true;
}

void NodeController::move_objects(const PeerRecord& node) {
  proto::ObjectMove& move = *state_.outbox.to(node.id).mutable_move_objects();
  std::vector<const NodeRecord*> others = by_preference(state_.nodes);
  std::erase_if(others, [&node](const NodeRecord* other) {
    return !takes_objects(*other) || other->peer == node.id;
  });
  others.resize(std::min(others.size(), stores_to_move_to));
  // The head's own store ends with the head, and so is the last resort.
  std::ranges::stable_partition(others, std::not_fn(&NodeRecord::is_home));
  for (const NodeRecord* other : others) *move.add_stores() = other->store;
}

void NodeController::list_stores(const Request& request) {
  proto::Reply& reply = state_.outbox.reply(request);
  std::size_t left = stores_to_look_in;
  for (const NodeRecord* node : by_preference(state_.nodes)) {
    // Also one that is away, as all are when the head has just restarted.
    *reply.add_stores() = node->store;
    if (takes_objects(*node) && --left == 0) break;
  }
}

}  // namespace tuned::runtime
