#include "runtime/head/workloads/wait_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <deque>

namespace tuned::runtime {

Amounts without_cpus(Amounts amounts) {
  amounts.cpus = 0;
  return amounts;
}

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
  for (const auto& [id, queue] : sources_.scheduler.wait_queue().queues()) {
    if (!queue.why_never) stuck_[{Claim::never_starts, queue.first().workload}];
    for (const auto& [arrival, request] : queue.requests) {
      queues_[request.workload] = &queue;
      if (!request.shape.empty()) leases_by_shape_[request.shape].push_back(request.workload);
    }
  }
  for (const auto& [id, worker] : sources_.workers.all()) {
    if (!worker.workload) continue;
    const Workload& workload = *worker.workload;
    workers_[workload] = &worker;
    stuck_[{Claim::never_frees, workload}];
    if (waits_.contains(id)) stuck_[{Claim::never_answers, workload}];
    if (workload.kind != Workload::Kind::lease) continue;
    const std::string& shape = sources_.leases.at(workload.id).request.shape;
    if (!shape.empty()) leases_by_shape_[shape].push_back(workload);
  }
  for (const auto& [id, group] : sources_.groups.all()) {
    stuck_[{Claim::never_frees, {Workload::Kind::group, id}}];
  }
}

WaitGraph::Causes WaitGraph::causes_of(const Vertex& vertex) {
  if (vertex.claim == Claim::never_starts) return why_unplaced(*queues_.at(vertex.workload));
  if (vertex.claim == Claim::never_answers) return why_blocked(vertex.workload, true);
  return why_held(vertex.workload);
}

WaitGraph::Vertex WaitGraph::progress_of(const Workload& workload) const {
  const auto queue = queues_.find(workload);
  if (queue == queues_.end()) return {Claim::never_answers, workload};
  return {Claim::never_starts, queue->second->first().workload};
}

bool WaitGraph::is_stuck(const RequestQueue& queue) const {
  return stuck_.contains({Claim::never_starts, queue.first().workload});
}

void WaitGraph::add_leases_in(const std::string& scope, std::vector<Workload>& leases) const {
  for (std::vector<std::string> open{scope}; !open.empty();) {
    const auto record = sources_.scopes.all().find(open.back());
    open.pop_back();
    if (record == sources_.scopes.all().end()) continue;
    for (const Workload& workload : record->second.workloads) {
      if (workload.kind == Workload::Kind::lease) leases.push_back(workload);
    }
    open.insert(open.end(), record->second.children.begin(), record->second.children.end());
  }
}

/// The workloads that could end `wait`. Nothing if one of its tasks or searches has no lease left.
std::optional<std::vector<Workload>> WaitGraph::awaited_in(const proto::Blocked& wait) const {
  std::vector<Workload> awaited;
  for (const std::string& id : wait.actors()) awaited.push_back({Workload::Kind::actor, id});
  for (const std::string& id : wait.groups()) awaited.push_back({Workload::Kind::group, id});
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

WaitGraph::Causes WaitGraph::why_blocked(const Workload& workload, bool needs_main_thread) const {
  const auto waits = waits_.find(workers_.at(workload)->id);
  if (waits == waits_.end()) return std::nullopt;
  // A worker may name any id, and must neither end nor learn of another user's work by that.
  const auto is_own = [&, &user = workers_.at(workload)->user](const Workload& other) {
    if (const auto queue = queues_.find(other); queue != queues_.end()) {
      return queue->second->first().claimant.user == user;
    }
    const auto worker = workers_.find(other);
    return worker != workers_.end() && worker->second->user == user;
  };
  for (const proto::Blocked& wait : waits->second) {
    if (needs_main_thread && !wait.is_main_thread()) continue;
    const std::optional<std::vector<Workload>> awaited = awaited_in(wait);
    if (!awaited || !std::ranges::all_of(*awaited, is_own)) continue;
    std::vector<Vertex> causes;
    for (const Workload& other : *awaited) causes.push_back(progress_of(other));
    if (std::ranges::all_of(causes, [this](const Vertex& one) { return stuck_.contains(one); })) {
      return causes;
    }
  }
  return std::nullopt;
}

WaitGraph::Causes WaitGraph::why_held(const Workload& workload) const {
  if (workload.kind == Workload::Kind::lease) return why_blocked(workload, true);
  if (workload.kind == Workload::Kind::actor) {
    if (Causes causes = why_blocked(workload, false)) return causes;
  }
  std::vector<Vertex> causes;
  if (workload.kind == Workload::Kind::group) {
    for (const Workload& member : sources_.groups.all().at(workload.id).members) {
      causes.push_back({Claim::never_frees, member});
    }
  }
  if (const WorkerRecord* holder = sources_.sole_holder(workload);
      holder != nullptr && holder->workload) {
    causes.push_back({Claim::never_answers, *holder->workload});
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
  for (const GrantId grant : sources_.scheduler.holders().in(pool)) {
    const Vertex holder{Claim::never_frees, sources_.scheduler.holders().find(grant)->workload};
    if (stuck_.contains(holder)) {
      room.holders.emplace_back(holder, ledger.amounts_of(grant));
      continue;
    }
    room.amounts += ledger.amounts_of(grant);
    for (const auto& [device, amount] : ledger.devices_of(grant)) room.devices[device] += amount;
  }
  return room;
}

std::vector<BundleRequest> WaitGraph::parts_of(const ResourceRequest& request) const {
  const NodeSelector& node_selector = sources_.scheduler.node_selector();
  std::vector<BundleRequest> parts = node_selector.parts(request);
  const GroupRecord* group = node_selector.group_of(request);
  if (!request.is_group() && group != nullptr && node_selector.may_go_to_nodes(request)) {
    for (const GroupRecord::Bundle& bundle : group->bundles) {
      if (bundle.pool && node_selector.may_use(request, *bundle.pool)) {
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

WaitGraph::Causes WaitGraph::why_unplaced(const RequestQueue& queue) {
  const ResourceRequest& request = queue.first();
  const NodeSelector& node_selector = sources_.scheduler.node_selector();
  const GroupRecord* group = node_selector.group_of(request);
  std::vector<Vertex> causes;
  if (!request.is_group() && group != nullptr &&
      queues_.contains({Workload::Kind::group, group->id})) {
    causes.push_back(progress_of({Workload::Kind::group, group->id}));
    if (!stuck_.contains(causes.back())) return std::nullopt;
    if (group->held_nodes().empty() && !node_selector.may_go_to_nodes(request)) return causes;
  }
  const Amounts asked = without_cpus(node_selector.asked(request));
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
  std::vector<BundleRequest> parts = parts_of(request);
  for (BundleRequest& part : parts) {
    if (may_get_a_node_back(part.amounts)) return std::nullopt;
    std::ranges::for_each(part.nodes, to_twin);
  }
  std::vector<PoolId> held = request.is_group() ? group->held_nodes() : std::vector<PoolId>();
  std::ranges::for_each(held, to_twin);
  if (arrange(future, parts, request.is_group() ? group->strategy : Strategy::pack, {}, held)) {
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

/// The shortest path from `from` to a vertex of the workload `to`. Empty if there is none.
std::vector<WaitGraph::Vertex> WaitGraph::path(const Vertex& from, const Workload& to) const {
  std::map<Vertex, Vertex> previous{{from, from}};
  for (std::deque<Vertex> open{from}; !open.empty(); open.pop_front()) {
    for (const Vertex& next : stuck_.at(open.front())) {
      if (!previous.emplace(next, open.front()).second) continue;
      open.push_back(next);
      if (next.workload != to) continue;
      std::vector<Vertex> steps{next};
      while (steps.back() != from) steps.push_back(previous.at(steps.back()));
      std::ranges::reverse(steps);
      return steps;
    }
  }
  return {};
}

std::optional<WaitGraph::Circle> WaitGraph::circle_of(const WorkerRecord& waiter) const {
  const Workload& workload = waiter.workload.value();
  const auto held = stuck_.find({Claim::never_frees, workload});
  if (held == stuck_.end()) return std::nullopt;
  for (const Vertex& cause : std::set(held->second.begin(), held->second.end())) {
    if (cause.claim != Claim::never_starts) continue;
    const std::vector<Vertex> steps = path(cause, workload);
    if (steps.empty()) continue;
    return Circle{&waiter, queues_.at(cause.workload), describe_circle(waiter, steps)};
  }
  return std::nullopt;
}

std::set<Workload> WaitGraph::requests_in(const Circle& circle) const {
  std::set<Workload> requests;
  for (const proto::Blocked& wait : waits_.at(circle.waiter->id)) {
    for (const Workload& workload : awaited_in(wait).value_or(std::vector<Workload>())) {
      const auto queue = queues_.find(workload);
      if (queue != queues_.end() && queue->second == circle.queue) requests.insert(workload);
    }
  }
  return requests;
}

std::string WaitGraph::name_of(const Vertex& vertex, const std::string& viewer) const {
  const auto name = [&viewer](const std::string& user, const std::string& label) {
    return user == viewer ? label : "work of " + user;
  };
  if (vertex.workload.kind == Workload::Kind::group) {
    const GroupRecord& group = sources_.groups.all().at(vertex.workload.id);
    return name(group.user,
                group.name.empty() ? "a placement group" : "the group of " + group.name);
  }
  if (vertex.claim == Claim::never_starts) {
    const ResourceRequest& request = queues_.at(vertex.workload)->first();
    return name(request.claimant.user, request.label);
  }
  const WorkerRecord& worker = *workers_.at(vertex.workload);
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
      const ResourceRequest& request = queues_.at(from.workload)->first();
      const Amounts asked = without_cpus(sources_.scheduler.node_selector().asked(request));
      verb = fmt::format("needs {}, held by", describe(asked, asked));
    } else if (from.claim == Claim::never_frees && to.claim == Claim::never_frees) {
      verb = "is used by";
    } else if (from.claim == Claim::never_frees && to.claim == Claim::never_answers &&
               sources_.sole_holder(from.workload) == workers_.at(to.workload)) {
      verb = "belongs to";
    }
    text += fmt::format(", which {} {}", verb, name_of(to, waiter.user));
  }
  return text;
}

}  // namespace tuned::runtime
