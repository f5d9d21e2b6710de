#include "runtime/head/scheduler/scheduler.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tuned::runtime {
namespace {

// Stops work that starts itself without end, such as a static initializer that submits a task.
constexpr int max_depth = 100;

void refuse(const std::string& label, const std::optional<std::string>& why) {
  if (!why) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} can never be placed on this machine: {}.", label, *why));
}

bool fits_bundle(const ResourceRequest& request, const GroupRecord& group) {
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (request.may_use_bundle(i) && could_hold(group.bundles[i].amounts, request.amounts))
      return true;
  }
  return false;
}

}  // namespace

ResourceRequest Scheduler::vet(Workload workload, const proto::Demand& demand,
                               const ScopeRecord& scope, Claimant claimant) {
  const auto refusal = [&demand](ErrorCode code, const std::string& why) {
    return Error(code, fmt::format("{} cannot start: {}.", demand.label(), why));
  };
  if (claimant.depth > max_depth) {
    throw refusal(ErrorCode::limit_exceeded, fmt::format("work is nested {} deep", max_depth));
  }
  claimant.job = scope.job;
  claimant.user = scope.user;
  claimant.owner = scope.names;
  if (workload.kind == Workload::Kind::actor) claimant.serves.insert(claimant.actor = workload.id);
  const proto::Placement& asked = demand.placement();
  ResourceRequest request{.workload = std::move(workload),
                          .amounts = from_proto(demand.amounts()),
                          .placement = asked,
                          .claimant = std::move(claimant),
                          .label = demand.label(),
                          .scope = scope.id,
                          .program = scope.program};
  request.placement.set_needs_confinement(scope.user != admin_name);
  if (!is_valid(request.amounts)) {
    throw refusal(ErrorCode::invalid_argument, "its resources are out of range");
  }
  if (asked.group().empty() && groups_.find(scope.group) != nullptr) {
    request.placement.set_group(scope.group);
    request.may_leave = !asked.has_bundle();
  }
  if (!request.placement.group().empty()) {
    const GroupRecord& group = groups_.of_user(request.placement.group(), scope.user);
    if (asked.bundle() < 0 || asked.bundle() >= std::ssize(group.bundles)) {
      throw refusal(ErrorCode::invalid_argument,
                    fmt::format("it asks for bundle {}, and its group has bundles 0 to {}",
                                asked.bundle(), group.bundles.size() - 1));
    }
    if (!request.may_leave && !fits_bundle(request, group)) {
      throw refusal(ErrorCode::invalid_argument,
                    fmt::format("it asks for {}, which no bundle that it may use holds",
                                describe(request.amounts, request.amounts)));
    }
  } else if (asked.has_bundle()) {
    throw refusal(ErrorCode::invalid_argument, "placement.bundle needs placement.group");
  }
  if (!may_grow_) refuse(request.label, node_selector_.why_never(request));
  return request;
}

void Scheduler::vet(const GroupRecord& group) {
  if (!may_grow_) refuse(request_of(group).label, groups_.why_never(group));
}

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
  allocation_tracker_.add(grant, request);
}

void Scheduler::on_can_leave(const std::string& group, const std::string& lease) {
  const GroupRecord* record = groups_.find(group);
  // Preempting a trial in a group that the user made would free nothing for others.
  if (record != nullptr && record->is_of_trial) preemption_.on_can_leave(group, lease);
}

void Scheduler::enqueue(ResourceRequest request) {
  enrol(request);
  if (wait_queue_.queue_of(request.workload) != nullptr) return;
  request.work = work_of(request);
  request.arrival = ++last_arrival_;
  request.ends_before = allocation_tracker_.ends();
  const RequestQueue& queue = add_to_queue(std::move(request));
  if (queue.why_never) report_never(queue.requests.at(last_arrival_), *queue.why_never, true);
}

RequestQueue& Scheduler::add_to_queue(ResourceRequest request) {
  const std::string likeness = node_selector_.likeness(request);
  RequestQueue& queue = wait_queue_.add(std::move(request), likeness);
  if (queue.requests.size() == 1) {
    queue.why_never = node_selector_.why_never(queue.first());
    queue.granted_before = shares_.granted();
    has_untried_ = true;
  }
  return queue;
}

ResourceRequest Scheduler::remove_from_queue(const Workload& workload) {
  RequestQueue& queue = *wait_queue_.queue_of(workload);
  if (queue.first().workload == workload) {
    reservations_.lift(queue, gained_);
    queue.granted_before = shares_.granted();
  }
  return wait_queue_.remove(workload);
}

void Scheduler::withdraw(const Workload& workload, const std::string& group) {
  if (GroupRecord* record = groups_.find(group)) record->members.erase(workload);
  if (wait_queue_.queue_of(workload) != nullptr) remove_from_queue(workload);
}

void Scheduler::report_never(const ResourceRequest& request, const std::string& why, bool is_news) {
  if (nodes_.is_lost(request.placement)) {
    stranded_.push_back(request.workload);
  } else if (is_news && !nodes_.is_recovering()) {
    outbox_.to(request.program)
        .set_warning(fmt::format("{} waits for another node to join: {}.", request.label, why));
  }
}

void Scheduler::review(RequestQueue& queue) {
  const bool was_possible = !queue.why_never;
  queue.why_never = node_selector_.why_never(queue.first());
  if (!queue.why_never) {
    // A group may have lost bundles, which changes where it and its members may go.
    if (!was_possible || node_selector_.group_of(queue.first()) != nullptr) {
      queue.is_untried = has_untried_ = true;
    }
  } else if (was_possible || nodes_.is_lost(queue.first().placement)) {
    for (const auto& [arrival, request] : queue.requests)
      report_never(request, *queue.why_never, was_possible);
  }
}

void Scheduler::on_nodes_changed() {
  reconsider();
  for (auto& [id, queue] : wait_queue_.queues()) review(queue);
  reservations_.lift_hopeless(gained_);
}

void Scheduler::reconsider() {
  Ledger::Changes changes = ledger_.take_changes();
  gained_.merge(changes.gained);
  for (const GrantId id : changes.released) {
    const AllocationTracker::Holder* holder = allocation_tracker_.find(id);
    if (holder == nullptr) continue;
    reservations_.on_released(id, *holder);
    lease_revoker_.on_released(id, *holder);
    allocation_tracker_.remove(id);
  }
  for (const std::string& actor : changes.awaited) {
    const Workload workload{Workload::Kind::actor, actor};
    const RequestQueue* queue = wait_queue_.queue_of(workload);
    if (queue == nullptr) continue;
    const bool is_apart = queue->first().workload == workload &&
                          node_selector_.likeness(queue->first()) == queue->likeness;
    if (!is_apart) add_to_queue(remove_from_queue(workload));
  }
}

void Scheduler::on_tick() {
  allocation_tracker_.on_tick();
  reservations_.lift_hopeless(gained_);
  for (auto& [id, queue] : wait_queue_.queues()) {
    queue.examined.clear();
    queue.has_lasting_obstacle = false;
    queue.plans_to_skip = 0;
  }
  shares_.forget_owners([this](const std::string& owner) {
    return wait_queue_.count_of_owner(owner) == 0 &&
           ledger_.accounts().of_owner(owner) == Amounts();
  });
}

Shares::Rank Scheduler::rank(const RequestQueue& queue) const {
  // A broken group cannot use its remaining bundles, so they do not count against its repair.
  const ResourceRequest& request = queue.first();
  return shares_.rank(request.claimant, request.arrival, node_selector_.kept(request));
}

Claimant Scheduler::claimant_of(const RequestQueue& queue) const {
  Claimant claimant = queue.first().claimant;
  claimant.may_take_set_aside = reservations_.lets_pass(queue.first());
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

bool Scheduler::may_fit(const RequestQueue& queue, const std::set<PoolId>& gained) {
  if (queue.why_never) return false;
  if (queue.is_untried || gained.empty()) return queue.is_untried;
  const Claimant claimant = claimant_of(queue);
  return reservations_.for_queue(
      queue, [&] { return node_selector_.fits_in_part(queue.first(), claimant, gained); });
}

std::optional<std::vector<Allocation>> Scheduler::try_allocate(RequestQueue& queue,
                                                               const std::set<PoolId>& gained) {
  const auto take = [&] {
    const Claimant claimant = claimant_of(queue);
    return reservations_.for_queue(queue, [&] {
      return node_selector_.allocate(queue.first(), claimant, queue.is_untried ? nullptr : &gained);
    });
  };
  if (queue.first().work == Work::trials_worker || reservations_.find(queue) != nullptr)
    return take();

  const Shares::Rank own = rank(queue);
  std::vector<std::pair<Shares::Rank, RequestQueue*>> ahead;
  for (auto& [id, other] : wait_queue_.queues()) {
    if (&other == &queue || other.why_never || other.first().work == Work::trials_worker) continue;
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
    if (rank(*other) < rank(queue)) reservations_.consider(*other, queue.first());
  }
  return take();
}

Scheduler::Placed Scheduler::admit(RequestQueue& queue,
                                   const std::vector<Allocation>& allocations) {
  reservations_.on_placed(queue, allocations);
  const ResourceRequest request = remove_from_queue(Workload(queue.first().workload));
  if (request.work != Work::trials_worker)
    shares_.on_granted(request.claimant, node_selector_.asked(request));
  for (const Allocation& taken : allocations) allocation_tracker_.add(taken.grant, request);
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
  for (auto& [id, queue] : wait_queue_.queues()) {
    if (changed_groups.contains(queue.first().placement.group())) review(queue);
    open.emplace_back(Shares::Rank(), &queue);
  }

  for (bool is_sorted = false;;) {
    if (!std::exchange(is_sorted, true)) {
      std::erase_if(open, [&](const auto& entry) { return !may_fit(*entry.second, gained); });
      for (auto& [own, queue] : open) own = rank(*queue);
      std::ranges::sort(open, std::greater(), [](const auto& entry) { return entry.first; });
    }
    if (open.empty()) break;
    RequestQueue& queue = *open.back().second;
    const std::optional<std::vector<Allocation>> allocations = try_allocate(queue, gained);
    if (!allocations || queue.requests.size() == 1) open.pop_back();
    if (!allocations) {
      queue.is_untried = false;
      continue;
    }
    placed.push_back(admit(queue, *allocations));
    is_sorted = false;
  }
  static_cast<void>(ledger_.take_changes());  // Only tentative allocations were released.
  return placed;
}

}  // namespace tuned::runtime
