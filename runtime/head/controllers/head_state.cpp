#include "runtime/head/controllers/head_state.hpp"

namespace tuned::runtime {

Claimant HeadState::claimant_below(const PeerRecord& peer) {
  const WorkerRecord* worker = workers.find(peer.identity.worker);
  if (worker == nullptr) return {};
  return {.depth = worker->claimant.depth + 1, .serves = worker->claimant.serves};
}

bool HeadState::is_unshared(PeerId creator, const std::string& id) const {
  const auto peer = peers.find(creator);
  return peer != peers.end() && peer->second.unshared.contains(id);
}

const WorkerRecord* HeadState::sole_holder(const Workload& workload) const {
  if (workload.kind == Workload::Kind::lease) return nullptr;
  const PeerId creator = workload.kind == Workload::Kind::actor
                             ? actors.all().at(workload.id).creator
                             : groups.all().at(workload.id).creator;
  if (!is_unshared(creator, workload.id)) return nullptr;
  return workers.find(peers.at(creator).identity.worker);
}

void HeadState::touch_workload(const std::string& id) {
  outbox.touch(groups.find(id) != nullptr ? Entry::group : Entry::actor, id);
}

void HeadState::tell_workload(const WorkerRecord& worker, proto::Ending ending) {
  if (!worker.workload) return;
  ending.set_node_name(nodes.at(worker.node).name);
  if (worker.workload->kind != Workload::Kind::actor) return leases.on_worker_exit(worker, ending);
  // Only the creator can make an argument again.
  if (!peers.contains(actors.all().at(worker.workload->id).creator)) ending.clear_lost_argument();
  actors.on_worker_exit(worker, ending);
}

void HeadState::on_nodes_changed() {
  groups.relax_all();
  scheduler.on_nodes_changed();
  for (const auto& [id, peer] : peers) {
    for (const std::string& watch : peer.node_watches) outbox.to(id).set_nodes_changed(watch);
  }
}

}  // namespace tuned::runtime
