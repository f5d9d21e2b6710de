#include "runtime/head/controllers/group_controller.hpp"

#include <algorithm>
#include <span>

#include "runtime/head/scheduler/preemption_planner.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// How long a broken group keeps its other bundles. A node that only restarts is back by then.
constexpr int seconds_before_yielding = 5;

/// A bundle that may be taken from its group, since its workers can go on elsewhere.
struct Spare {
  const GroupRecord* group = nullptr;
  std::size_t bundle = 0;
  std::vector<std::string> workers{};
};

/// The bundles of `group` that run no task, and no actor that is out of restarts.
std::vector<Spare> spares_of(const HeadState& state, const GroupRecord& group) {
  std::map<std::size_t, std::vector<std::string>> workers;
  std::set<std::size_t> fixed;
  for (const Workload& member : group.members) {
    const bool is_actor = member.kind == Workload::Kind::actor;
    const WorkerRecord* worker = state.workers.find(
        is_actor ? state.actors.all().at(member.id).worker : state.leases.at(member.id).worker);
    if (worker == nullptr || !worker->bundle) continue;
    workers[worker->bundle->second].push_back(worker->id);
    const bool can_move = is_actor ? state.actors.all().at(member.id).may_restart()
                                   : state.leases.at(member.id).request.shape.empty();
    if (!can_move) fixed.insert(worker->bundle->second);
  }
  std::vector<Spare> spares;
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (group.bundles[i].pool && !fixed.contains(i)) spares.push_back({&group, i, workers[i]});
  }
  return spares;
}

/// Picks bundles to release so that `needy` can be repaired: idle ones first, from the youngest
/// groups, and its own if they are in the way. Empty if that would not help, or is not needed.
std::vector<Spare> spares_for(const HeadState& state, const GroupRecord& needy,
                              std::span<const GroupRecord* const> broken) {
  std::vector<Spare> others;
  std::for_each(broken.rbegin(), broken.rend(), [&](const GroupRecord* other) {
    if (other != &needy) std::ranges::move(spares_of(state, *other), std::back_inserter(others));
  });
  std::ranges::stable_partition(others, [](const Spare& spare) { return spare.workers.empty(); });
  std::vector<PreemptionPlanner::Lot> lots(others.size());
  std::ranges::transform(others, lots.begin(), [](const Spare& spare) {
    return PreemptionPlanner::Lot{spare.group->bundles[spare.bundle].grant};
  });
  PreemptionPlanner planner(state.ledger, state.nodes);
  auto chosen =
      planner.make_room({state.groups.missing(needy), needy.strategy, needy.held_nodes()}, lots);
  std::vector<Spare> spares;
  if (!chosen) {
    spares = spares_of(state, needy);
    if (spares.size() < needy.grants().size()) return {};
    GroupRecord bare = needy;
    for (GroupRecord::Bundle& bundle : bare.bundles) bundle.pool.reset();
    planner.release(needy.grants());
    chosen = planner.make_room({state.groups.missing(bare), needy.strategy}, lots);
  }
  if (!chosen) return {};
  for (const std::size_t i : *chosen) spares.push_back(others[i]);
  return spares;
}

}  // namespace

void GroupController::reserve(PeerRecord& peer, const proto::Reserve& reserve) {
  check_unused(reserve.id(), state_.scopes, state_.actors);
  ScopeRecord& scope = state_.scopes.of_user(reserve.scope(), peer.identity.user);
  GroupRecord group = state_.groups.describe(reserve, scope, state_.claimant_below(peer));
  state_.groups.relax(group);
  state_.scheduler.vet(group);
  group.creator = peer.id;
  if (group.name.empty()) peer.unshared[group.id] = Workload::Kind::group;
  scope.workloads.insert({Workload::Kind::group, group.id});
  state_.outbox.add(TellGroup{group.id, GroupLife::Opened{}});
  state_.groups.add(std::move(group));
}

void GroupController::remove(const std::string& id) {
  const GroupRecord* group = state_.groups.find(id);
  if (group == nullptr) return;
  const std::string why = "was ended, since its placement group was removed";
  for (const Workload& member : std::set(group->members)) {
    if (member.kind == Workload::Kind::actor) state_.actors.end(member.id, why, false);
    if (member.kind == Workload::Kind::lease)
      state_.leases.end(member.id, why, ErrorCode::unavailable);
  }
  const Workload workload{Workload::Kind::group, id};
  state_.scopes.disown(group->scope, workload);
  state_.scheduler.withdraw(workload, {});
  state_.groups.remove(id);
  state_.scheduler.reconsider();
  state_.outbox.add(TellGroup{id, GroupLife::Removed{}});
}

void GroupController::on_action(const std::string& group, const GroupLife::Action& action) {
  GroupRecord* record = state_.groups.find(group);
  if (const auto* answer = std::get_if<GroupLife::Answer>(&action)) {
    if (record != nullptr && record->waiters > 0) --record->waiters;
    proto::Reply& reply = state_.outbox.reply(answer->request);
    if (answer->error) *reply.mutable_failure() = to_proto(*answer->error);
  } else if (record != nullptr) {
    state_.scheduler.enqueue(*record);
  }
}

/// Repairs the oldest broken group with others' bundles, or each group could hold a part for ever.
void GroupController::repair_broken() {
  const std::vector<const GroupRecord*> broken = state_.groups.broken_for(seconds_before_yielding);
  for (const GroupRecord* needy : broken) {
    const std::vector<Spare> spares = spares_for(state_, *needy, broken);
    if (spares.empty()) continue;
    for (const Spare& spare : spares) {
      for (const std::string& worker : spare.workers) displace(worker);
      state_.groups.give_up(spare.group->id, spare.bundle);
    }
    state_.groups.restart_waits();  // The bundles come free only when their workers have exited.
    return state_.scheduler.on_nodes_changed();
  }
}

void GroupController::displace(const std::string& id) {
  const WorkerRecord worker = *state_.workers.find(id);
  state_.workers.stop(id, proto::StopWorker::KILL);
  state_.tell_workload(worker, lost("was moved, since its placement group had lost a node."));
}

}  // namespace tuned::runtime
