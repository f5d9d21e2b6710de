#include "runtime/head/scheduler/scheduler.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace tuned::runtime {

Work Scheduler::work_of(const ResourceRequest& request) const {
  const GroupRecord* group = node_selector_.group_of(request);
  if (request.is_group()) return group->is_of_trial ? Work::trial : Work::group;
  if (request.workload.kind == Workload::Kind::actor) return Work::actor;
  if (!request.shape.empty()) return Work::task;
  const bool has_own_group =
      group != nullptr && group->is_of_trial && group->scope == request.scope;
  return has_own_group ? Work::trials_worker : Work::trial;
}

void Scheduler::enrol(const ResourceRequest& request) {
  if (GroupRecord* group = groups_.find(request.placement.group()))
    group->members.insert(request.workload);
}

void Scheduler::recover(GrantId grant, ResourceRequest request) {
  request.work = work_of(request);
  holders_.add(grant, request);
}

void Scheduler::on_can_leave(const std::string& group, const std::string& lease) {
  const GroupRecord* record = groups_.find(group);
  // Preempting a trial in a group that the user made would free nothing for others.
  if (record != nullptr && record->is_of_trial) preemption_.on_can_leave(group, lease);
}

void Scheduler::enqueue(ResourceRequest request) {
  enrol(request);
  if (queue_.line_of(request.workload) != nullptr) return;
  request.work = work_of(request);
  request.arrival = ++last_arrival_;
  request.ends_before = holders_.ends();
  const RequestQueue& line = join_line(std::move(request));
  if (line.why_never) report_never(line.requests.at(last_arrival_), *line.why_never, true);
}

RequestQueue& Scheduler::join_line(ResourceRequest request) {
  const std::string likeness = node_selector_.likeness(request);
  RequestQueue& line = queue_.add(std::move(request), likeness);
  if (line.requests.size() == 1) {
    line.why_never = node_selector_.why_never(line.first());
    line.granted_before = shares_.granted();
    has_untried_ = true;
  }
  return line;
}

ResourceRequest Scheduler::leave_line(const Workload& workload) {
  RequestQueue& line = *queue_.line_of(workload);
  if (line.first().workload == workload) {
    reservations_.lift(line, gained_);
    line.granted_before = shares_.granted();
  }
  return queue_.remove(workload);
}

void Scheduler::withdraw(const Workload& workload, const std::string& group) {
  if (GroupRecord* record = groups_.find(group)) record->members.erase(workload);
  if (queue_.line_of(workload) != nullptr) leave_line(workload);
}

void Scheduler::report_never(const ResourceRequest& request, const std::string& why, bool is_news) {
  if (nodes_.is_lost(request.placement)) {
    stranded_.push_back(request.workload);
  } else if (is_news && !nodes_.is_recovering()) {
    outbox_.to(request.program)
        .set_warning(fmt::format("{} waits for another node to join: {}.", request.label, why));
  }
}

void Scheduler::review(RequestQueue& line) {
  const bool was_possible = !line.why_never;
  line.why_never = node_selector_.why_never(line.first());
  if (!line.why_never) {
    // A group may have lost bundles, which changes where it and its members may go.
    if (!was_possible || node_selector_.group_of(line.first()) != nullptr) {
      line.is_untried = has_untried_ = true;
    }
  } else if (was_possible || nodes_.is_lost(line.first().placement)) {
    for (const auto& [arrival, request] : line.requests)
      report_never(request, *line.why_never, was_possible);
  }
}

void Scheduler::on_nodes_changed() {
  reconsider();
  for (auto& [id, line] : queue_.lines()) review(line);
  reservations_.lift_hopeless(gained_);
}

void Scheduler::reconsider() {
  Ledger::Changes changes = ledger_.take_changes();
  gained_.merge(changes.gained);
  for (const GrantId id : changes.released) {
    const AllocationTracker::Holder* holder = holders_.find(id);
    if (holder == nullptr) continue;
    reservations_.on_released(id, *holder);
    lease_revoker_.on_released(id, *holder);
    holders_.remove(id);
  }
  for (const std::string& actor : changes.awaited) {
    const Workload workload{Workload::Kind::actor, actor};
    const RequestQueue* line = queue_.line_of(workload);
    if (line == nullptr) continue;
    const bool is_apart = line->first().workload == workload &&
                          node_selector_.likeness(line->first()) == line->likeness;
    if (!is_apart) join_line(leave_line(workload));
  }
}

void Scheduler::on_tick() {
  holders_.on_tick();
  reservations_.lift_hopeless(gained_);
  for (auto& [id, line] : queue_.lines()) {
    line.examined.clear();
    line.has_lasting_obstacle = false;
    line.plans_to_skip = 0;
  }
  shares_.forget_owners([this](const std::string& owner) {
    return queue_.count_of_owner(owner) == 0 && ledger_.accounts().of_owner(owner) == Amounts();
  });
}

Shares::Rank Scheduler::rank(const RequestQueue& line) const {
  // A broken group cannot use its remaining bundles, so they do not count against its repair.
  const ResourceRequest& request = line.first();
  return shares_.rank(request.claimant, request.arrival, node_selector_.kept(request));
}

Claimant Scheduler::claimant_of(const RequestQueue& line) const {
  Claimant claimant = line.first().claimant;
  claimant.may_take_set_aside = reservations_.lets_pass(line.first());
  return claimant;
}

std::set<PoolId> Scheduler::take_gained() {
  std::set<PoolId> gained = std::exchange(gained_, {});
  // A holder in a changed pool may now wait for work that needs what is reserved in another.
  std::set<PoolId> held_back;
  for (const auto& [id, reservation] : reservations_.all()) {
    for (const auto& [pool, amounts] : reservation.amounts) held_back.insert(pool);
  }
  if (std::ranges::any_of(held_back, [&](PoolId pool) { return gained.contains(pool); })) {
    gained.merge(held_back);
  }
  std::erase_if(gained, [this](PoolId pool) { return !ledger_.has(pool); });
  for (const PoolId pool : gained) lease_revoker_.on_changed(pool);
  return gained;
}

bool Scheduler::may_fit(const RequestQueue& line, const std::set<PoolId>& gained) {
  if (line.why_never) return false;
  if (line.is_untried || gained.empty()) return line.is_untried;
  const Claimant claimant = claimant_of(line);
  return reservations_.for_line(
      line, [&] { return node_selector_.fits_in_part(line.first(), claimant, gained); });
}

std::optional<std::vector<Allocation>> Scheduler::allocation(RequestQueue& line,
                                                             const std::set<PoolId>& gained) {
  const auto take = [&] {
    const Claimant claimant = claimant_of(line);
    return reservations_.for_line(line, [&] {
      return node_selector_.take(line.first(), claimant, line.is_untried ? nullptr : &gained);
    });
  };
  if (line.first().work == Work::trials_worker || reservations_.find(line) != nullptr)
    return take();

  const Shares::Rank own = rank(line);
  std::vector<std::pair<Shares::Rank, RequestQueue*>> ahead;
  for (auto& [id, other] : queue_.lines()) {
    if (&other == &line || other.why_never || other.first().work == Work::trials_worker) continue;
    if (const Shares::Rank theirs = rank(other); theirs < own) ahead.emplace_back(theirs, &other);
  }
  std::optional<std::vector<Allocation>> allocations = take();
  if (!allocations) return allocations;
  std::erase_if(ahead, [&](const auto& other) {
    return !reservations_.is_overtaken(*other.second, *allocations);
  });
  if (ahead.empty()) return allocations;

  for (const Allocation& taken : *allocations) ledger_.release(taken.grant);
  std::ranges::sort(ahead, std::less(), [](const auto& other) { return other.first; });
  for (const auto& [theirs, other] : ahead) {
    // Rank again, since a reservation just made counts towards its user's share.
    if (rank(*other) < rank(line)) reservations_.consider(*other, line.first());
  }
  return take();
}

Scheduler::Placed Scheduler::admit(RequestQueue& line, const std::vector<Allocation>& allocations) {
  reservations_.on_placed(line, allocations);
  const ResourceRequest request = leave_line(Workload(line.first().workload));
  if (request.work != Work::trials_worker)
    shares_.on_granted(request.claimant, node_selector_.asked(request));
  for (const Allocation& taken : allocations) holders_.add(taken.grant, request);
  if (request.is_group()) {
    groups_.fill(request.workload.id, allocations);
    changed_groups_.insert(request.workload.id);
    return {request.workload, {}};
  }
  // Work that fills a trial's bundle may free the group's other requests to run outside it.
  if (request.work != Work::trials_worker && !request.placement.group().empty()) {
    changed_groups_.insert(request.placement.group());
  }
  return {request.workload, allocations.front()};
}

std::vector<Scheduler::Placed> Scheduler::place() {
  std::vector<Placed> placed;
  if (!has_untried_ && gained_.empty() && changed_groups_.empty()) return placed;
  has_untried_ = false;
  const std::set<PoolId> gained = take_gained();
  const std::set<std::string> changed_groups = std::exchange(changed_groups_, {});
  std::vector<std::pair<Shares::Rank, RequestQueue*>> open;
  for (auto& [id, line] : queue_.lines()) {
    if (changed_groups.contains(line.first().placement.group())) review(line);
    open.emplace_back(Shares::Rank(), &line);
  }

  for (bool is_sorted = false;;) {
    if (!std::exchange(is_sorted, true)) {
      std::erase_if(open, [&](const auto& entry) { return !may_fit(*entry.second, gained); });
      for (auto& [own, line] : open) own = rank(*line);
      std::ranges::sort(open, std::greater(), [](const auto& entry) { return entry.first; });
    }
    if (open.empty()) break;
    RequestQueue& line = *open.back().second;
    const std::optional<std::vector<Allocation>> allocations = allocation(line, gained);
    if (!allocations || line.requests.size() == 1) open.pop_back();
    if (!allocations) {
      line.is_untried = false;
      continue;
    }
    placed.push_back(admit(line, *allocations));
    is_sorted = false;
  }
  static_cast<void>(ledger_.take_changes());  // Only tentative allocations were released.
  return placed;
}

Scheduler::OwnerUsage Scheduler::usage_of_owner(const std::string& scope) const {
  return {ledger_.accounts().of_owner(scope), queue_.count_of_owner(scope)};
}

}  // namespace tuned::runtime
