// The members of Head that deal with nodes, and with what they say of their workers.
#include <algorithm>

#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

using proto::ToHead;

WorkerRecord* Head::worker_of(const Peer& node, const std::string& id) {
  // A node that was cut off may report late, and none may speak for another's workers.
  WorkerRecord* worker = workers_.find(id);
  return worker != nullptr && worker->node == node.node ? worker : nullptr;
}

void Head::on_node_message(Peer& peer, ToHead& message) {
  presence_.expect(peer.id, settings_.node_timeout_s);
  switch (message.kind_case()) {
    case ToHead::kNodeHello:
      return users_.on_node(peer.id);
    case ToHead::kUsersKnown:
      return users_.on_node_knows(peer.id, message.users_known());
    case ToHead::kJoin:
      if (!peer.node) join(peer, message.join());
      return;
    case ToHead::kRejoin:
      return rejoin(peer, message.rejoin());
    case ToHead::kPing:
      if (peer.node) on_ping(nodes_.at(*peer.node), message.ping());
      outbox_.to(peer.id).mutable_pong();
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
        on_worker_exit(message.worker_exited().id(), message.worker_exited().ending());
      }
      return;
    case ToHead::kOutput:
      return on_output(peer, std::move(*message.mutable_output()));
    case ToHead::kFencePassed:
      if (const WorkerRecord* worker = worker_of(peer, message.fence_passed().worker())) {
        references_of(worker->user).on_fence_passed(message.fence_passed());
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

void Head::on_ping(NodeRecord& node, const proto::Ping& ping) {
  node.holds_objects = ping.holds_objects();
  // A private cluster has no other node to wait for, so its work has to meet the fault, and say so.
  if (!settings_.may_grow) return;
  if (std::exchange(node.fault, ping.fault()) != ping.fault()) on_nodes_changed();
}

void Head::on_output(const Peer& node, proto::Output output) {
  const WorkerRecord* worker = worker_of(node, output.worker());
  if (worker == nullptr) return;
  output.set_origin(worker->label + " on " + nodes_.at(worker->node).name);
  if (!worker->user.empty()) output_.add(*worker, output);
  const bool present = peers_.contains(worker->program);
  forwarding_.on_output(std::move(output), node.id,
                        present ? std::optional(worker->program) : std::nullopt);
}

void Head::on_scope_used(const Peer& node, const std::string& id) {
  if (ScopeRecord* scope = scopes_.find(id); scope != nullptr && node.node) {
    scope->nodes.insert(*node.node);
  } else if (node.node) {
    object_places_.keep(id, *node.node);
    outbox_.to(node.id).set_drop_files(id);
  } else {
    outbox_.to(node.id).set_drop_scope(id);
  }
  object_places_.repeat_drops(id, node.id);
}

void Head::join(Peer& peer, const proto::Join& join) {
  try {
    if (const NodeRecord* old = nodes_.replaced_by(join)) {
      dismiss(PeerId(old->peer), {ErrorCode::already_exists,
                                  "another node has joined with this one's name and state."});
    }
    NodeRecord& node = nodes_.join(settings_.chance.id(), peer.id, join);
    node.is_home = peer.identity.is_own_node;
    peer.node = node.pool;
    tell_joined(node);
  } catch (const Error& error) {
    *outbox_.to(peer.id).mutable_joined()->mutable_failure() = to_proto(error);
  }
}

void Head::tell_joined(const NodeRecord& node) {
  proto::Joined& joined = *outbox_.to(node.peer).mutable_joined();
  joined.set_name(node.name);
  joined.set_timeout_s(static_cast<std::uint32_t>(settings_.node_timeout_s));
  *joined.mutable_home_store() = nodes_.home()->store;
  on_nodes_changed();
}

void Head::rejoin(Peer& peer, const proto::Rejoin& rejoin) {
  if (!peer.node) return dismiss(peer.id, {ErrorCode::unavailable, "the head does not know it."});
  nodes_.on_back(*peer.node, rejoin.join());
  for (const proto::WorkerExited& exited : rejoin.exited()) {
    if (worker_of(peer, exited.id()) != nullptr) on_worker_exit(exited.id(), exited.ending());
  }
  const std::set<std::string> present(rejoin.workers().begin(), rejoin.workers().end());
  for (const std::string& id : std::exchange(peer.doubted_workers, {})) {
    const WorkerRecord* worker = worker_of(peer, id);
    if (worker == nullptr || present.contains(id)) continue;
    on_worker_exit(id, lost("was lost while the head was out of reach."),
                   worker->place.has_value());
  }
  for (const proto::WorkerPlace& place : rejoin.ready()) on_worker_ready(peer, place);
  for (const std::string& id : present) workers_.repeat_stop(id, peer.id);
  for (const std::string& scope : rejoin.scopes()) on_scope_used(peer, scope);
  tell_joined(nodes_.at(*peer.node));
}

/// Asks back the leases that use the node, and tells it once there are none.
void Head::drain(PoolId pool) {
  NodeRecord& node = nodes_.at(pool);
  if (!std::exchange(node.is_draining, true)) on_nodes_changed();
  bool is_busy = false;
  for (const auto& [id, worker] : workers_.all()) {
    if (!worker.tenant || worker.tenant->kind != Tenant::Kind::lease) continue;
    const GroupRecord* group = worker.bundle ? groups_.find(worker.bundle->first) : nullptr;
    const bool is_of_trial = group != nullptr && group->is_of_trial;
    if (worker.node == pool || (is_of_trial && std::ranges::count(group->held_nodes(), pool) > 0)) {
      leases_.recall(worker.tenant->id);
      is_busy = node.had_work = true;
    }
  }
  if (!is_busy) outbox_.to(node.peer).set_drained(node.had_work);
}

std::set<std::string> Head::idle_nodes() const {
  std::set<PoolId> busy;
  for (const auto& [id, worker] : workers_.all()) busy.insert(worker.node);
  for (const auto& [id, group] : groups_.all()) {
    for (const PoolId node : group.held_nodes()) busy.insert(node);
  }
  std::set<std::string> idle;
  for (const auto& [pool, node] : nodes_.all()) {
    if (node.alive && !node.is_away && !node.holds_objects && !busy.contains(pool)) {
      idle.insert(node.id);
    }
  }
  return idle;
}

void Head::list_wishes(proto::Reply& reply) const {
  placer_.list_wishes(reply);
  nodes_.list({}, admin_name, reply);
  const std::set<std::string> idle = idle_nodes();
  for (proto::NodeRow& row : *reply.mutable_nodes()) row.set_is_idle(idle.contains(row.id()));
}

/// In one step, so that no work lands between the look and the node's end.
void Head::retire(const std::string& node) {
  if (!idle_nodes().contains(node)) throw Error(ErrorCode::unavailable, "the node is not idle.");
  drain(nodes_.find(node)->pool);
}

void Head::on_worker_ready(const Peer& node, proto::WorkerPlace place) {
  WorkerRecord* worker = worker_of(node, place.id());
  if (worker == nullptr || worker->place) return;
  place.set_node_name(nodes_.at(worker->node).name);
  *place.mutable_store() = nodes_.at(worker->node).store;
  worker->place = std::move(place);
  outbox_.touch(Entry::worker, worker->id);
  if (!worker->tenant) return;
  if (worker->tenant->kind == Tenant::Kind::actor) return actors_.on_worker_ready(*worker);
  leases_.on_worker_ready(*worker);
}

void Head::on_worker_exit(const std::string& id, proto::Ending ending, bool was_started) {
  const WorkerRecord worker = workers_.remove(id);
  for (Closing& closing : closings_) closing.workers.erase(worker.id);
  if (!was_started && worker.tenant && worker.tenant->kind == Tenant::Kind::actor) {
    actors_.on_worker_unstarted(worker);
  } else {
    tell_tenant(worker, std::move(ending));
  }
  on_process_lost(worker.user, worker.id, worker.claimant.job);
  // Its link may have closed first.
  if (const auto peer = worker_peers_.extract(worker.id)) lose_peer(peer.mapped());
}

void Head::tell_tenant(const WorkerRecord& worker, proto::Ending ending) {
  if (!worker.tenant) return;
  ending.set_node_name(nodes_.at(worker.node).name);
  if (worker.tenant->kind == Tenant::Kind::actor) return actors_.on_worker_exit(worker, ending);
  leases_.on_worker_exit(worker, ending);
}

Head::Actions Head::on_relay_call(const std::string& user, const net::Key& listener,
                                  const net::Key& pass) {
  const WorkerRecord* worker = workers_.find_by_key(listener);
  if (!users_.all().contains(user) || (worker != nullptr && worker->user != user)) return {};
  const auto node = worker != nullptr ? nodes_.all().find(worker->node)
                                      : std::ranges::find_if(nodes_.all(), [&](const auto& entry) {
                                          return entry.second.store.public_key() == listener;
                                        });
  if (node == nodes_.all().end() || !node->second.alive || node->second.is_away) return {};
  proto::DialRelay& order = *outbox_.to(node->second.peer).mutable_dial_relay();
  if (worker != nullptr) order.set_worker(worker->id);
  order.set_user(users_.at(user).name_on_nodes());
  order.set_secret_key(pass);
  return settle();
}

void Head::lose_node(PoolId node) {
  nodes_.lose(node);
  const proto::Ending ending = lost("was lost with its node.");
  for (const std::string& worker : workers_.on_node(node)) on_worker_exit(worker, ending);
  for (const std::string& group : groups_.lose_node(node)) {
    outbox_.add(TellGroup{group, GroupLife::BundlesLost{}});
  }
  ledger_.remove_node(node);
  on_nodes_changed();
}

void Head::on_nodes_changed() {
  groups_.relax_all();
  placer_.on_nodes_changed();
  for (const auto& [id, peer] : peers_) {
    for (const std::string& watch : peer.node_watches) outbox_.to(id).set_nodes_changed(watch);
  }
}

}  // namespace tuned::runtime
