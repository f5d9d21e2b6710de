// The members of Head that make and remove placement groups, and settle between broken ones.
#include <algorithm>

#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// A node that is only restarting is back by then.
constexpr int seconds_before_yielding = 5;

}  // namespace

void Head::reserve(Peer& peer, const proto::Reserve& reserve) {
  check_unused(reserve.id(), scopes_, actors_);
  ScopeRecord& scope = scopes_.of_user(reserve.scope(), peer.identity.user);
  GroupRecord group = groups_.describe(reserve, scope, claimant_below(peer));
  groups_.relax(group);
  placer_.vet(group);
  group.creator = peer.id;
  if (group.name.empty()) peer.unshared[group.id] = Tenant::Kind::group;
  scope.tenants.insert({Tenant::Kind::group, group.id});
  outbox_.add(TellGroup{group.id, GroupLife::Opened{}});
  groups_.add(std::move(group));
}

void Head::remove_group(const std::string& id) {
  const GroupRecord* group = groups_.find(id);
  if (group == nullptr) return;
  for (const Tenant& member : std::set(group->members)) {
    evict(member, {"was ended, since its placement group was removed"}, false);
  }
  const Tenant tenant{Tenant::Kind::group, id};
  scopes_.disown(group->scope, tenant);
  placer_.withdraw(tenant, {});
  groups_.remove(id);
  placer_.reconsider();
  outbox_.add(TellGroup{id, GroupLife::Removed{}});
}

Head::Actions Head::on_group_action(const std::string& group, const GroupLife::Action& action) {
  GroupRecord* record = groups_.find(group);
  if (const auto* answer = std::get_if<GroupLife::Answer>(&action)) {
    if (record != nullptr && record->waiters > 0) --record->waiters;
    proto::Reply& reply = outbox_.reply(answer->request);
    if (answer->error) *reply.mutable_failure() = to_proto(*answer->error);
  } else if (record != nullptr) {
    placer_.enqueue(*record);
  }
  return settle();
}

/// Not one with a task, or with an actor that has no restart left.
std::vector<Head::Spare> Head::spares_of(const GroupRecord& group) const {
  std::map<std::size_t, std::vector<std::string>> workers;
  std::set<std::size_t> fixed;
  for (const Tenant& member : group.members) {
    const bool is_actor = member.kind == Tenant::Kind::actor;
    const WorkerRecord* worker =
        workers_.find(is_actor ? actors_.all().at(member.id).worker : leases_.at(member.id).worker);
    if (worker == nullptr || !worker->bundle) continue;
    workers[worker->bundle->second].push_back(worker->id);
    const bool can_move = is_actor ? actors_.all().at(member.id).may_restart()
                                   : leases_.at(member.id).want.shape.empty();
    if (!can_move) fixed.insert(worker->bundle->second);
  }
  std::vector<Spare> spares;
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (group.bundles[i].pool && !fixed.contains(i)) spares.push_back({&group, i, workers[i]});
  }
  return spares;
}

/// The bundles to give up so that `needy` can be whole: idle ones first, and those of the youngest
/// groups. Where its own bundles are in its way, those too. None where that is no use, or no need.
std::vector<Head::Spare> Head::spares_for(const GroupRecord& needy,
                                          std::span<const GroupRecord* const> broken) const {
  std::vector<Spare> others;
  std::for_each(broken.rbegin(), broken.rend(), [&](const GroupRecord* other) {
    if (other != &needy) std::ranges::move(spares_of(*other), std::back_inserter(others));
  });
  std::ranges::stable_partition(others, [](const Spare& spare) { return spare.workers.empty(); });
  std::vector<Forecast::Lot> lots(others.size());
  std::ranges::transform(others, lots.begin(), [](const Spare& spare) {
    return Forecast::Lot{spare.group->bundles[spare.bundle].grant};
  });
  Forecast forecast(ledger_, nodes_);
  auto chosen =
      forecast.make_room({groups_.missing(needy), needy.strategy, needy.held_nodes()}, lots);
  std::vector<Spare> spares;
  if (!chosen) {
    spares = spares_of(needy);
    if (spares.size() < needy.grants().size()) return {};
    GroupRecord bare = needy;
    for (GroupRecord::Bundle& bundle : bare.bundles) bundle.pool.reset();
    forecast.release(needy.grants());
    chosen = forecast.make_room({groups_.missing(bare), needy.strategy}, lots);
  }
  if (!chosen) return {};
  for (const std::size_t i : *chosen) spares.push_back(others[i]);
  return spares;
}

/// Broken groups must not hold a part each for ever, so the oldest that can be made whole is.
void Head::settle_broken_groups() {
  const std::vector<const GroupRecord*> broken = groups_.broken_for(seconds_before_yielding);
  for (const GroupRecord* needy : broken) {
    const std::vector<Spare> spares = spares_for(*needy, broken);
    if (spares.empty()) continue;
    for (const Spare& spare : spares) {
      for (const std::string& worker : spare.workers) displace(worker);
      groups_.give_up(spare.group->id, spare.bundle);
    }
    groups_.restart_waits();  // The bundles come free only when their workers have exited.
    return placer_.on_nodes_changed();
  }
}

void Head::displace(const std::string& id) {
  const WorkerRecord worker = *workers_.find(id);
  workers_.stop(id, proto::StopWorker::KILL);
  tell_tenant(worker, lost("was moved, since its placement group had lost a node."));
}

}  // namespace tuned::runtime
