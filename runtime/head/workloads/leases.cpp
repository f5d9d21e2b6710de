#include "runtime/head/workloads/leases.hpp"

#include "runtime/head/state/look_up.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

proto::LeaseState& Leases::tell(PeerId holder, const std::string& id) {
  proto::LeaseState& state = *outbox_.to(holder).mutable_lease_state();
  state.set_id(id);
  return state;
}

void Leases::request(proto::RequestLease asked, PeerId holder, const std::string& user,
                     const Claimant& claimant) {
  const std::string id = asked.id();
  try {
    check_new_id(id, leases_.contains(id));
    ScopeRecord& scope = scopes_.of_user(asked.demand().scope(), user);
    const std::string& owner = asked.owner();
    if (owner.empty() || (owner != scope.id && owner != scope.parent)) {
      throw Error(ErrorCode::invalid_argument, "a worker's owner must enclose its lease.");
    }
    ResourceRequest request =
        scheduler_.vet({Workload::Kind::lease, id}, asked.demand(), scope, claimant);
    request.shape = request.claimant.shape = asked.shape();
    scope.workloads.insert(request.workload);
    held_[holder].insert(id);
    scheduler_.enqueue(request);
    leases_[id] = {.asked = std::move(asked), .holder = holder, .request = std::move(request)};
  } catch (const Error& error) {
    *tell(holder, id).mutable_refused() = to_proto(error);
  }
}

void Leases::remove(const std::string& id) {
  const Record lease = std::move(leases_.extract(id).mapped());
  const Workload& workload = lease.request.workload;
  scheduler_.withdraw(workload, lease.request.placement.group());
  scopes_.disown(lease.asked.demand().scope(), workload);
  held_[lease.holder].erase(workload.id);
}

std::string Leases::give_back(const proto::ReturnLease& lease, PeerId holder) {
  const auto entry = leases_.find(lease.id());
  if (entry == leases_.end() || entry->second.holder != holder) return {};
  std::string killed;
  if (lease.kill()) {
    killed = entry->second.worker;
    workers_.stop(killed, proto::StopWorker::KILL);
  } else if (!entry->second.worker.empty()) {
    workers_.rest(entry->second.worker);
  }
  remove(lease.id());
  return killed;
}

void Leases::end(const std::string& id, const std::string& why, ErrorCode code) {
  const auto entry = leases_.find(id);
  if (entry == leases_.end()) return;
  workers_.stop(entry->second.worker, proto::StopWorker::KILL);
  *tell(entry->second.holder, id).mutable_refused() =
      failure(code, entry->second.asked.demand().label() + ' ' + why + '.');
  remove(id);
}

void Leases::spare_worker(const std::string& id, PeerId program) {
  Record* lease = look_up(leases_, id);
  if (lease == nullptr || lease->holder == program || lease->request.shape.empty()) return;
  workers_.stop(std::exchange(lease->worker, {}), proto::StopWorker::GENTLY);
}

void Leases::fail(const std::string& id, const std::string& why) {
  const Record& lease = leases_.at(id);
  workers_.stop(lease.worker, proto::StopWorker::KILL);
  *tell(lease.holder, id).mutable_ended()->mutable_failure() =
      failure(ErrorCode::cancelled, why + '.');
  remove(id);
}

void Leases::on_placed(const std::string& id, const Allocation& allocation) {
  Record& lease = leases_.at(id);
  const WorkerRecord& worker =
      workers_.hire(lease.request, allocation, lease.asked.demand(), lease.asked.owner(), nullptr);
  lease.worker = worker.id;
  tell(lease.holder, id).mutable_placed();
  if (worker.place) on_worker_ready(worker);
}

void Leases::on_worker_ready(const WorkerRecord& worker) {
  const std::string& id = worker.workload.value().id;
  const Record& lease = leases_.at(id);
  *tell(lease.holder, id).mutable_granted() = worker.place.value();
  if (!lease.request.shape.empty()) scheduler_.on_lease_in_use(worker.grant.value());
}

void Leases::on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending) {
  const std::string& id = worker.workload.value().id;
  *tell(leases_.at(id).holder, id).mutable_ended() = ending;
  remove(id);
}

void Leases::on_peer_lost(PeerId peer) {
  for (const std::string& id : std::set(held_[peer])) end(id, "lost its caller");
  held_.erase(peer);
}

void Leases::recall(const std::string& id) {
  // The lease may be gone: an ended one keeps its grant until its worker has exited.
  const auto lease = leases_.find(id);
  if (lease == leases_.end() || std::exchange(lease->second.is_recalled, true)) return;
  tell(lease->second.holder, id).mutable_recalled();
}

void Leases::on_can_leave(const std::string& id, PeerId holder) {
  const auto lease = leases_.find(id);
  if (lease == leases_.end() || lease->second.holder != holder) return;
  scheduler_.on_can_leave(lease->second.request.placement.group(), id);
}

const ResourceRequest& Leases::recover(const proto::RequestLease& asked, PeerId holder,
                                       const WorkerRecord& worker) {
  ScopeRecord& scope = scopes_.of_user(asked.demand().scope(), worker.claimant.user);
  Record& lease = leases_[asked.id()] = {.asked = asked, .holder = holder, .worker = worker.id};
  lease.request =
      scheduler_.vet({Workload::Kind::lease, asked.id()}, asked.demand(), scope, worker.claimant);
  lease.request.shape = asked.shape();
  scope.workloads.insert(lease.request.workload);
  held_[holder].insert(asked.id());
  scheduler_.enrol(lease.request);
  return lease.request;
}

void Leases::on_peer_back(PeerId peer) {
  for (const std::string& id : held_[peer]) leases_.at(id).is_doubted = true;
}

bool Leases::restate(const proto::RequestLease& asked, PeerId holder) {
  const std::string& id = asked.id();
  const auto entry = leases_.find(id);
  if (entry == leases_.end() || entry->second.holder != holder) {
    if (!asked.was_granted()) return false;
    *tell(holder, id).mutable_ended() = lost("was lost while the head was out of reach.");
    return true;
  }
  Record& lease = entry->second;
  lease.is_doubted = false;
  if (asked.can_leave()) on_can_leave(id, holder);
  if (const WorkerRecord* worker = workers_.find(lease.worker)) {
    tell(holder, id).mutable_placed();
    if (worker->place) *tell(holder, id).mutable_granted() = *worker->place;
  }
  if (lease.is_recalled) tell(holder, id).mutable_recalled();
  return true;
}

void Leases::on_caught_up(PeerId peer) {
  for (const std::string& id : std::set(held_[peer])) {
    if (leases_.at(id).is_doubted) end(id, "is no longer wanted");
  }
}

}  // namespace tuned::runtime
