#include "runtime/head/controllers/teardown.hpp"

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

void Teardown::dismiss(PeerId peer, const Error& error) {
  *state_.outbox.to(peer).mutable_dismissed() = to_proto(error);
  state_.outbox.add(Disconnect{peer, error.what()});
  lose_peer(peer);
}

void Teardown::lose_peer(PeerId peer) {
  const auto entry = state_.peers.extract(peer);
  if (!entry) return;
  if (is_lasting(peer)) {
    state_.peer_sessions.forget(peer);
    state_.worker_peers.erase(entry.mapped().identity.worker);
    state_.outbox.touch(Entry::peer, key_of(peer));
  }
  if (const std::optional<PoolId> node = entry.mapped().node) lose_node(*node);
  for (const std::string& scope : entry.mapped().scopes) close_scope(scope);
  for (const auto& [id, kind] : entry.mapped().unshared) {
    evict({kind, id}, {"had no handle left"}, true);
    state_.touch_workload(id);
  }
  state_.leases.on_peer_lost(peer);
  state_.actors.on_peer_lost(peer);
  state_.forwarding.on_peer_lost(peer);
  state_.users.on_peer_lost(peer);
}

void Teardown::lose_node(PoolId node) {
  state_.nodes.lose(node);
  const proto::Ending ending = lost("was lost with its node.");
  for (const std::string& worker : state_.workers.on_node(node)) on_worker_exit(worker, ending);
  for (const std::string& group : state_.groups.lose_node(node)) {
    state_.outbox.add(TellGroup{group, GroupLife::BundlesLost{}});
  }
  state_.ledger.remove_node(node);
  state_.on_nodes_changed();
}

void Teardown::on_worker_exit(const std::string& id, proto::Ending ending, bool was_started) {
  const WorkerRecord worker = state_.workers.remove(id);
  for (Closing& closing : closings_) closing.workers.erase(worker.id);
  if (!was_started && worker.workload && worker.workload->kind == Workload::Kind::actor) {
    state_.actors.on_worker_unstarted(worker);
  } else {
    state_.tell_workload(worker, std::move(ending));
  }
  references_.on_process_lost(worker.user, worker.id, worker.claimant.job);
  // The worker's link may have closed before its exit was reported.
  if (const auto peer = state_.worker_peers.extract(worker.id)) lose_peer(peer.mapped());
}

void Teardown::close_scope(const std::string& id, std::optional<Request> request,
                           const Cause& cause) {
  Closing closing{.request = request};
  for (const ScopeRecord& scope : state_.scopes.close(id)) {
    if (cause.code == ErrorCode::cancelled) {
      state_.scopes.mark_stopped(scope, {cause.code, "the experiment " + cause.why + '.'});
    }
    for (const Workload& workload : scope.workloads) {
      if (request && scope.id == scope.job && cause.code != ErrorCode::cancelled &&
          workload.kind == Workload::Kind::lease) {
        state_.leases.spare_worker(workload.id, scope.program);
      }
      evict(workload, cause, true);
    }
    for (const std::string& worker : scope.workers) {
      // evict() has told busy workers how to stop, and this order cannot soften that.
      const WorkerRecord& record = *state_.workers.find(worker);
      const bool is_in_order = record.place || record.stopping == proto::StopWorker::GENTLY;
      state_.workers.stop(worker, is_in_order && !record.workload ? proto::StopWorker::GENTLY
                                                                  : proto::StopWorker::KILL);
      // Whoever stops work wants its resources now.
      if (cause.code == ErrorCode::cancelled && record.stopping == proto::StopWorker::GENTLY) {
        state_.outbox.to(state_.nodes.at(record.node).peer).set_hurry_worker(worker);
      }
    }
    closing.workers.insert(scope.workers.begin(), scope.workers.end());
    for (const PoolId node : scope.nodes) closing.folders.emplace_back(node, scope.id);
    state_.object_collector.on_scope_ended(scope);
    if (scope.parent.empty()) references_.on_process_lost(scope.user, scope.id, scope.id);
  }
  closings_.push_back(std::move(closing));
}

void Teardown::reply_after_exit(const std::string& worker, const Request& request) {
  if (request.number == 0) return;
  if (state_.workers.find(worker) == nullptr) {
    state_.outbox.reply(request);
  } else {
    closings_.push_back({.workers = {worker}, .folders = {}, .request = request});
  }
}

void Teardown::finish_closings() {
  std::erase_if(closings_, [this](const Closing& closing) {
    if (!closing.workers.empty()) return false;
    for (const auto& [pool, scope] : closing.folders) {
      const NodeRecord* node = look_up(state_.nodes.all(), pool);
      if (node != nullptr) state_.outbox.to(node->peer).set_drop_files(scope);
    }
    if (closing.request) state_.outbox.reply(*closing.request);
    return true;
  });
}

void Teardown::evict(const Workload& workload, const Cause& cause, bool forget) {
  switch (workload.kind) {
    case Workload::Kind::actor:
      return state_.actors.end(workload.id, cause.why, forget);
    case Workload::Kind::lease:
      return state_.leases.end(workload.id, cause.why, cause.code);
    case Workload::Kind::group:
      return groups_.remove(workload.id);
  }
}

}  // namespace tuned::runtime
