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
  if (const auto* answer = std::get_if<GroupLife::Answer>(&action)) {
    proto::Reply& reply = outbox_.reply(answer->request);
    if (answer->error) *reply.mutable_failure() = to_proto(*answer->error);
  } else if (const GroupRecord* record = groups_.find(group)) {
    placer_.enqueue(*record);
  }
  return settle();
}

/// Nothing where one of them could not go on elsewhere: a task, or an actor with no restart left.
std::optional<std::vector<std::string>> Head::movable_workers(const GroupRecord& group,
                                                              PoolId bundle) const {
  std::vector<std::string> ids;
  for (const Tenant& member : group.members) {
    const bool is_actor = member.kind == Tenant::Kind::actor;
    const WorkerRecord* worker =
        workers_.find(is_actor ? actors_.all().at(member.id).worker : leases_.at(member.id).worker);
    if (worker == nullptr || !worker->grant || ledger_.pool_of(*worker->grant) != bundle) continue;
    const bool can_move = is_actor ? actors_.all().at(member.id).may_restart()
                                   : leases_.at(member.id).want.shape.empty();
    if (!can_move) return std::nullopt;
    ids.push_back(worker->id);
  }
  return ids;
}

/// Broken groups must not hold a part each for ever, so the oldest that can be made whole with
/// bundles of the others takes them.
void Head::settle_broken_groups() {
  const std::vector<const GroupRecord*> broken = groups_.broken_for(seconds_before_yielding);
  if (broken.size() < 2) return;
  struct Spare {
    const GroupRecord* group;
    std::size_t bundle;
    std::vector<std::string> workers;
  };
  for (const GroupRecord* needy : broken) {
    std::vector<Spare> spares;
    for (auto other = broken.rbegin(); other != broken.rend(); ++other) {
      for (std::size_t i = 0; *other != needy && i < (*other)->bundles.size(); ++i) {
        const std::optional<PoolId> pool = (*other)->bundles[i].pool;
        auto workers = pool ? movable_workers(**other, *pool) : std::nullopt;
        if (workers) spares.push_back({*other, i, std::move(*workers)});
      }
    }
    std::ranges::stable_partition(spares, [](const Spare& spare) { return spare.workers.empty(); });
    std::vector<Forecast::Lot> lots(spares.size());
    std::ranges::transform(spares, lots.begin(), [](const Spare& spare) {
      return Forecast::Lot{spare.group->bundles[spare.bundle].grant};
    });
    const auto chosen = placer_.forecast().make_room(want_of(*needy), lots);
    if (!chosen || chosen->empty()) continue;
    for (const std::size_t i : *chosen) {
      for (const std::string& worker : spares[i].workers) displace(worker);
      groups_.give_up(spares[i].group->id, spares[i].bundle);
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
