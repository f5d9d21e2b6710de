#include "runtime/head/workloads/leases.hpp"

#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

proto::LeaseState& Leases::tell(PeerId holder, const std::string& id) {
  proto::LeaseState& state = *outbox_.to(holder).mutable_lease_state();
  state.set_id(id);
  return state;
}

void Leases::request(proto::RequestLease request, PeerId holder, const std::string& user,
                     const Claimant& claimant) {
  const std::string id = request.id();
  try {
    check_new_id(id, leases_.contains(id));
    ScopeRecord& scope = scopes_.of_user(request.demand().scope(), user);
    const std::string& owner = request.owner();
    if (owner.empty() || (owner != scope.id && owner != scope.parent)) {
      throw Error(ErrorCode::invalid_argument, "a worker's owner must enclose its lease.");
    }
    Want want = placer_.vet({Tenant::Kind::lease, id}, request.demand(), scope, claimant);
    want.shape = request.shape();
    scope.tenants.insert(want.tenant);
    held_[holder].insert(id);
    placer_.enqueue(want);
    leases_[id] = {.request = std::move(request), .holder = holder, .want = std::move(want)};
  } catch (const Error& error) {
    *tell(holder, id).mutable_refused() = to_proto(error);
  }
}

void Leases::remove(const std::string& id) {
  const Record lease = std::move(leases_.extract(id).mapped());
  const Tenant& tenant = lease.want.tenant;
  placer_.withdraw(tenant, lease.want.placement.group());
  scopes_.disown(lease.request.demand().scope(), tenant);
  held_[lease.holder].erase(tenant.id);
}

void Leases::give_back(const proto::ReturnLease& lease, PeerId holder) {
  const auto entry = leases_.find(lease.id());
  if (entry == leases_.end() || entry->second.holder != holder) return;
  if (lease.kill()) {
    workers_.stop(entry->second.worker, proto::StopWorker::KILL);
  } else if (!entry->second.worker.empty()) {
    workers_.rest(entry->second.worker);
  }
  remove(lease.id());
}

void Leases::end(const std::string& id, const std::string& why, ErrorCode code) {
  const auto entry = leases_.find(id);
  if (entry == leases_.end()) return;
  workers_.stop(entry->second.worker, proto::StopWorker::KILL);
  *tell(entry->second.holder, id).mutable_refused() =
      failure(code, entry->second.request.demand().label() + ' ' + why + '.');
  remove(id);
}

void Leases::spare_worker(const std::string& id, PeerId program) {
  const auto entry = leases_.find(id);
  if (entry == leases_.end()) return;
  Record& lease = entry->second;
  if (lease.holder == program || lease.want.shape.empty()) return;
  workers_.stop(std::exchange(lease.worker, {}), proto::StopWorker::GENTLY);
}

void Leases::fail(const std::string& id, const std::string& why) {
  const Record& lease = leases_.at(id);
  workers_.stop(lease.worker, proto::StopWorker::KILL);
  *tell(lease.holder, id).mutable_ended()->mutable_failure() =
      failure(ErrorCode::cancelled, why + '.');
  remove(id);
}

void Leases::on_placed(const std::string& id, const Seat& seat) {
  Record& lease = leases_.at(id);
  const WorkerRecord& worker =
      workers_.hire(lease.want, seat, lease.request.demand(), lease.request.owner(), nullptr);
  lease.worker = worker.id;
  tell(lease.holder, id).mutable_placed();
  if (worker.place) on_worker_ready(worker);
}

void Leases::on_worker_ready(const WorkerRecord& worker) {
  const std::string& id = worker.tenant.value().id;
  const Record& lease = leases_.at(id);
  *tell(lease.holder, id).mutable_granted() = worker.place.value();
  if (!lease.want.shape.empty()) placer_.on_lease_in_use(worker.grant.value());
}

void Leases::on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending) {
  const std::string& id = worker.tenant.value().id;
  *tell(leases_.at(id).holder, id).mutable_ended() = ending;
  remove(id);
}

void Leases::on_peer_lost(PeerId peer) {
  for (const std::string& id : std::set(held_[peer])) end(id, "lost its caller");
  held_.erase(peer);
}

void Leases::recall() {
  for (const std::string& id : placer_.take_recalls()) recall(id);
}

void Leases::recall(const std::string& id) {
  // One that has been ended keeps its resources until its worker has exited.
  const auto lease = leases_.find(id);
  if (lease == leases_.end() || std::exchange(lease->second.is_recalled, true)) return;
  tell(lease->second.holder, id).mutable_recalled();
}

void Leases::on_can_leave(const std::string& id, PeerId holder) {
  const auto lease = leases_.find(id);
  if (lease == leases_.end() || lease->second.holder != holder) return;
  placer_.on_can_leave(lease->second.want.placement.group(), id);
}

const Want& Leases::recover(const proto::RequestLease& request, PeerId holder,
                            const WorkerRecord& worker) {
  ScopeRecord& scope = scopes_.of_user(request.demand().scope(), worker.claimant.user);
  Record& lease = leases_[request.id()];
  lease.request = request;
  lease.holder = holder;
  lease.worker = worker.id;
  lease.want =
      placer_.vet({Tenant::Kind::lease, request.id()}, request.demand(), scope, worker.claimant);
  lease.want.shape = request.shape();
  scope.tenants.insert(lease.want.tenant);
  held_[holder].insert(request.id());
  placer_.enrol(lease.want);
  return lease.want;
}

void Leases::on_peer_back(PeerId peer) {
  for (const std::string& id : held_[peer]) leases_.at(id).is_doubted = true;
}

bool Leases::restate(const proto::RequestLease& request, PeerId holder) {
  const std::string& id = request.id();
  const auto entry = leases_.find(id);
  if (entry == leases_.end() || entry->second.holder != holder) {
    if (!request.was_granted()) return false;
    *tell(holder, id).mutable_ended() = lost("was lost while the head was out of reach.");
    return true;
  }
  Record& lease = entry->second;
  lease.is_doubted = false;
  if (request.can_leave()) on_can_leave(id, holder);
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
