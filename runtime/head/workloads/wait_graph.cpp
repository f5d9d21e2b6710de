#include "runtime/head/workloads/wait_graph.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

namespace tuned::runtime {
namespace {

Amounts without_cpus(Amounts amounts) {
  amounts.cpus = 0;
  return amounts;
}

}  // namespace

bool has_more_than_cpus(const Amounts& amounts) { return without_cpus(amounts) != Amounts(); }

WaitGraph::WaitGraph(const Sources& sources, const Waits& waits)
    : sources_(sources), waits_(waits) {
  add_candidates();
  for (std::size_t before = 0; std::exchange(before, stuck_.size()) != stuck_.size();) {
    rooms_.clear();
    for (auto next = stuck_.begin(); next != stuck_.end();) {
      const auto entry = next++;
      if (Causes causes = causes_of(entry->first)) {
        entry->second = std::move(*causes);
      } else {
        stuck_.erase(entry);
      }
    }
  }
}

void WaitGraph::add_candidates() {
  for (const auto& [id, line] : sources_.placer.queue().lines()) {
    if (!line.why_never) stuck_[{Claim::never_starts, line.first().tenant}];
    for (const auto& [arrival, want] : line.wants) {
      lines_[want.tenant] = &line;
      if (!want.shape.empty()) leases_by_shape_[want.shape].push_back(want.tenant);
    }
  }
  for (const auto& [id, worker] : sources_.workers.all()) {
    if (!worker.tenant) continue;
    const Tenant& tenant = *worker.tenant;
    workers_[tenant] = &worker;
    stuck_[{Claim::never_frees, tenant}];
    if (waits_.contains(id)) stuck_[{Claim::never_answers, tenant}];
    if (tenant.kind != Tenant::Kind::lease) continue;
    const std::string& shape = sources_.leases.at(tenant.id).want.shape;
    if (!shape.empty()) leases_by_shape_[shape].push_back(tenant);
  }
  for (const auto& [id, group] : sources_.groups.all()) {
    stuck_[{Claim::never_frees, {Tenant::Kind::group, id}}];
  }
}

WaitGraph::Causes WaitGraph::causes_of(const Vertex& vertex) {
  if (vertex.claim == Claim::never_starts) return why_unplaced(*lines_.at(vertex.tenant));
  if (vertex.claim == Claim::never_answers) return why_blocked(vertex.tenant, true);
  return why_held(vertex.tenant);
}

WaitGraph::Vertex WaitGraph::progress_of(const Tenant& tenant) const {
  const auto line = lines_.find(tenant);
  if (line == lines_.end()) return {Claim::never_answers, tenant};
  return {Claim::never_starts, line->second->first().tenant};
}

bool WaitGraph::is_stuck(const Line& line) const {
  return stuck_.contains({Claim::never_starts, line.first().tenant});
}

void WaitGraph::add_leases_in(const std::string& scope, std::vector<Tenant>& leases) const {
  for (std::vector<std::string> open{scope}; !open.empty();) {
    const auto record = sources_.scopes.all().find(open.back());
    open.pop_back();
    if (record == sources_.scopes.all().end()) continue;
    for (const Tenant& tenant : record->second.tenants) {
      if (tenant.kind == Tenant::Kind::lease) leases.push_back(tenant);
    }
    open.insert(open.end(), record->second.children.begin(), record->second.children.end());
  }
}

/// Nothing where a part of the wait is for something that is over.
std::optional<std::vector<Tenant>> WaitGraph::awaited_in(const proto::Blocked& wait) const {
  std::vector<Tenant> awaited;
  for (const std::string& id : wait.actors()) awaited.push_back({Tenant::Kind::actor, id});
  for (const std::string& id : wait.groups()) awaited.push_back({Tenant::Kind::group, id});
  for (const std::string& shape : wait.shapes()) {
    const auto leases = leases_by_shape_.find(shape);
    if (leases == leases_by_shape_.end()) return std::nullopt;
    awaited.insert(awaited.end(), leases->second.begin(), leases->second.end());
  }
  for (const std::string& scope : wait.searches()) {
    const std::size_t before = awaited.size();
    add_leases_in(scope, awaited);
    if (awaited.size() == before) return std::nullopt;
  }
  if (awaited.empty()) return std::nullopt;
  return awaited;
}

WaitGraph::Causes WaitGraph::why_blocked(const Tenant& tenant, bool needs_main_thread) const {
  const auto waits = waits_.find(workers_.at(tenant)->id);
  if (waits == waits_.end()) return std::nullopt;
  // A worker may name any id, and must neither end nor learn of another user's work by that.
  const auto is_own = [&, &user = workers_.at(tenant)->user](const Tenant& other) {
    if (const auto line = lines_.find(other); line != lines_.end()) {
      return line->second->first().claimant.user == user;
    }
    const auto worker = workers_.find(other);
    return worker != workers_.end() && worker->second->user == user;
  };
  for (const proto::Blocked& wait : waits->second) {
    if (needs_main_thread && !wait.is_main_thread()) continue;
    const std::optional<std::vector<Tenant>> awaited = awaited_in(wait);
    if (!awaited || !std::ranges::all_of(*awaited, is_own)) continue;
    std::vector<Vertex> causes;
    for (const Tenant& other : *awaited) causes.push_back(progress_of(other));
    if (std::ranges::all_of(causes, [this](const Vertex& one) { return stuck_.contains(one); })) {
      return causes;
    }
  }
  return std::nullopt;
}

WaitGraph::Causes WaitGraph::why_held(const Tenant& tenant) const {
  if (tenant.kind == Tenant::Kind::lease) return why_blocked(tenant, true);
  if (tenant.kind == Tenant::Kind::actor) {
    if (Causes causes = why_blocked(tenant, false)) return causes;
  }
  std::vector<Vertex> causes;
  if (tenant.kind == Tenant::Kind::group) {
    for (const Tenant& member : sources_.groups.all().at(tenant.id).members) {
      causes.push_back({Claim::never_frees, member});
    }
  }
  if (const WorkerRecord* holder = sources_.sole_holder(tenant);
      holder != nullptr && holder->tenant) {
    causes.push_back({Claim::never_answers, *holder->tenant});
  }
  std::erase_if(causes, [this](const Vertex& cause) { return !stuck_.contains(cause); });
  if (causes.empty()) return std::nullopt;
  return causes;
}

const WaitGraph::Room& WaitGraph::room_in(PoolId pool) {
  const auto [entry, is_new] = rooms_.try_emplace(pool);
  Room& room = entry->second;
  if (!is_new) return room;
  const Ledger& ledger = sources_.ledger;
  room = {.amounts = ledger.available(pool), .devices = ledger.free_devices(pool)};
  for (const GrantId grant : sources_.placer.holders().in(pool)) {
    const Vertex holder{Claim::never_frees, sources_.placer.holders().find(grant)->tenant};
    if (stuck_.contains(holder)) {
      room.holders.emplace_back(holder, ledger.amounts_of(grant));
      continue;
    }
    room.amounts += ledger.amounts_of(grant);
    for (const auto& [device, amount] : ledger.devices_of(grant)) room.devices[device] += amount;
  }
  return room;
}

std::vector<BundleRequest> WaitGraph::parts_of(const Want& want) const {
  const Seating& seating = sources_.placer.seating();
  std::vector<BundleRequest> parts = seating.parts(want);
  const GroupRecord* group = seating.group_of(want);
  if (!want.is_group() && group != nullptr && seating.may_go_to_nodes(want)) {
    for (const GroupRecord::Bundle& bundle : group->bundles) {
      if (bundle.pool && seating.may_use(want, *bundle.pool)) {
        parts.front().nodes.push_back(*bundle.pool);
      }
    }
  }
  for (BundleRequest& part : parts) part.amounts.cpus = 0;
  return parts;
}

bool WaitGraph::may_get_a_node_back(const Amounts& amounts) const {
  return std::ranges::any_of(sources_.nodes.all(), [&amounts](const auto& entry) {
    const NodeRecord& node = entry.second;
    return node.alive && (node.is_away || !node.fault.empty()) && could_hold(node.total, amounts);
  });
}

WaitGraph::Causes WaitGraph::why_unplaced(const Line& line) {
  const Want& want = line.first();
  const GroupRecord* group = sources_.placer.seating().group_of(want);
  std::vector<Vertex> causes;
  if (!want.is_group() && group != nullptr && lines_.contains({Tenant::Kind::group, group->id})) {
    causes.push_back(progress_of({Tenant::Kind::group, group->id}));
    if (!stuck_.contains(causes.back())) return std::nullopt;
    if (group->held_nodes().empty() && !sources_.placer.seating().may_go_to_nodes(want)) {
      return causes;
    }
  }
  const Amounts asked = without_cpus(sources_.placer.seating().asked(want));
  if (asked == Amounts()) return std::nullopt;

  Ledger future;
  std::map<PoolId, PoolId> twins;
  const auto to_twin = [&](PoolId& pool) {
    const auto [twin, is_new] = twins.try_emplace(pool);
    if (is_new) {
      const Room& room = room_in(pool);
      twin->second = future.add_node(room.amounts, room.devices);
    }
    pool = twin->second;
  };
  std::vector<BundleRequest> parts = parts_of(want);
  for (BundleRequest& part : parts) {
    if (may_get_a_node_back(part.amounts)) return std::nullopt;
    std::ranges::for_each(part.nodes, to_twin);
  }
  std::vector<PoolId> held = want.is_group() ? group->held_nodes() : std::vector<PoolId>();
  std::ranges::for_each(held, to_twin);
  if (arrange(future, parts, want.is_group() ? group->strategy : Strategy::pack, {}, held)) {
    return std::nullopt;
  }

  for (const auto& [pool, twin] : twins) {
    for (const auto& [holder, amounts] : room_in(pool).holders) {
      if (is_short({}, asked, amounts)) causes.push_back(holder);
    }
  }
  if (causes.empty()) return std::nullopt;
  return causes;
}

/// The shortest, from `from` to a claim about `to`. Empty where there is none.
std::vector<WaitGraph::Vertex> WaitGraph::path(const Vertex& from, const Tenant& to) const {
  std::map<Vertex, Vertex> previous{{from, from}};
  for (std::deque<Vertex> open{from}; !open.empty(); open.pop_front()) {
    for (const Vertex& next : stuck_.at(open.front())) {
      if (!previous.emplace(next, open.front()).second) continue;
      open.push_back(next);
      if (next.tenant != to) continue;
      std::vector<Vertex> steps{next};
      while (steps.back() != from) steps.push_back(previous.at(steps.back()));
      std::ranges::reverse(steps);
      return steps;
    }
  }
  return {};
}

std::optional<WaitGraph::Circle> WaitGraph::circle_of(const WorkerRecord& waiter) const {
  const Tenant& tenant = waiter.tenant.value();
  const auto held = stuck_.find({Claim::never_frees, tenant});
  if (held == stuck_.end()) return std::nullopt;
  for (const Vertex& cause : std::set(held->second.begin(), held->second.end())) {
    if (cause.claim != Claim::never_starts) continue;
    const std::vector<Vertex> steps = path(cause, tenant);
    if (steps.empty()) continue;
    return Circle{&waiter, lines_.at(cause.tenant), describe_circle(waiter, steps)};
  }
  return std::nullopt;
}

std::set<Tenant> WaitGraph::requests_in(const Circle& circle) const {
  std::set<Tenant> requests;
  for (const proto::Blocked& wait : waits_.at(circle.waiter->id)) {
    for (const Tenant& tenant : awaited_in(wait).value_or(std::vector<Tenant>())) {
      const auto line = lines_.find(tenant);
      if (line != lines_.end() && line->second == circle.line) requests.insert(tenant);
    }
  }
  return requests;
}

std::string WaitGraph::name_of(const Vertex& vertex, const std::string& viewer) const {
  const auto name = [&viewer](const std::string& user, const std::string& label) {
    return user == viewer ? label : "work of " + user;
  };
  if (vertex.tenant.kind == Tenant::Kind::group) {
    const GroupRecord& group = sources_.groups.all().at(vertex.tenant.id);
    return name(group.user,
                group.name.empty() ? "a placement group" : "the group of " + group.name);
  }
  if (vertex.claim == Claim::never_starts) {
    const Want& want = lines_.at(vertex.tenant)->first();
    return name(want.claimant.user, want.label);
  }
  const WorkerRecord& worker = *workers_.at(vertex.tenant);
  return name(worker.user, worker.label + " on " + sources_.nodes.at(worker.node).name);
}

std::string WaitGraph::describe_circle(const WorkerRecord& waiter,
                                       const std::vector<Vertex>& steps) const {
  std::string text = fmt::format("{} waits for {}", name_of(steps.back(), waiter.user),
                                 name_of(steps.front(), waiter.user));
  for (std::size_t i = 1; i < steps.size(); ++i) {
    const Vertex& from = steps[i - 1];
    const Vertex& to = steps[i];
    std::string verb = "waits for";
    if (from.claim == Claim::never_starts && to.claim == Claim::never_frees) {
      const Want& want = lines_.at(from.tenant)->first();
      const Amounts asked = without_cpus(sources_.placer.seating().asked(want));
      verb = fmt::format("needs {}, held by", describe(asked, asked));
    } else if (from.claim == Claim::never_frees && to.claim == Claim::never_frees) {
      verb = "is used by";
    } else if (from.claim == Claim::never_frees && to.claim == Claim::never_answers &&
               sources_.sole_holder(from.tenant) == workers_.at(to.tenant)) {
      verb = "belongs to";
    }
    text += fmt::format(", which {} {}", verb, name_of(to, waiter.user));
  }
  return text;
}

}  // namespace tuned::runtime
