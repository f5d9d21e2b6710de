#include "runtime/head/scheduler/reservations.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// A plan visits every pool. After a failed plan, skip one attempt for each so many pools.
constexpr std::size_t pools_for_each_plan = 16;

Amounts at_least_zero(Amounts amounts) {
  for (std::int64_t* amount : {&amounts.cpus, &amounts.gpus, &amounts.memory_bytes}) {
    *amount = std::max<std::int64_t>(0, *amount);
  }
  std::erase_if(amounts.custom, [](const auto& custom) { return custom.second <= 0; });
  return amounts;
}

}  // namespace

bool Reservations::is_overtaken(const RequestQueue& queue,
                                const std::vector<Allocation>& allocations) const {
  return find(queue) == nullptr &&
         std::ranges::any_of(allocations, [&](const Allocation& allocation) {
           const PoolId pool = ledger_.pool_of(allocation.grant);
           return node_selector_.may_use(queue.first(), pool) &&
                  is_short(ledger_.unspoken_for(pool), node_selector_.asked(queue.first()),
                           ledger_.taken_by(allocation.grant));
         });
}

void Reservations::consider(RequestQueue& queue, const ResourceRequest& rival) {
  const ResourceRequest& request = queue.first();
  Reservation reservation;
  reservation.queue = &queue;
  reservation.asked = node_selector_.asked(request);
  const bool is_in_bundle =
      !request.is_group() && !request.may_leave && !request.placement.group().empty();
  if (!is_in_bundle) {
    reservation.excess = shares_.excess(request.claimant, reservation.asked, rival.claimant,
                                        node_selector_.asked(rival));
  }
  if (reservation.excess > 0) {
    // Reserve beyond the fair share only after the others have had as much, for as long, in turn.
    const Claimant& own = request.claimant;
    reservation.debtor =
        own.user == rival.claimant.user ? "owner " + own.owner : "user " + own.user;
    const auto repaid_at = repaid_at_.find(reservation.debtor);
    if (repaid_at != repaid_at_.end() &&
        static_cast<double>(allocation_tracker_.now()) < repaid_at->second) {
      return;
    }
    const double overtaken_by = shares_.granted() - queue.granted_before;
    if (overtaken_by < shares_.size_of(reservation.asked) * reservation.excess) return;
  }
  if (queue.plans_to_skip > 0) {
    --queue.plans_to_skip;
    return;
  }
  plan(queue, reservation);
  if (reservation.amounts.empty()) return;
  for (const auto& [pool, amounts] : reservation.amounts) {
    ledger_.set_aside(pool, amounts);
    if (ledger_.is_node(pool)) reservation.promised += amounts;
  }
  shares_.promised().add(request.claimant, reservation.promised);
  queue.examined.clear();
  reservations_[queue.id] = std::move(reservation);
}

/// Picks the pools to reserve, by placing the request in a ledger without the passing holders.
void Reservations::plan(RequestQueue& queue, Reservation& reservation) const {
  const ResourceRequest& request = queue.first();
  const GroupRecord* group = request.is_group() ? node_selector_.group_of(request) : nullptr;
  std::vector<BundleRequest> parts = node_selector_.parts(request);
  std::vector<PoolId> held = group != nullptr ? group->held_nodes() : std::vector<PoolId>();
  std::set<PoolId> pools(held.begin(), held.end());
  for (const BundleRequest& part : parts) pools.insert(part.nodes.begin(), part.nodes.end());

  // arrange() breaks ties by order, so list first the pools that have least to drain.
  std::vector<PoolId> by_load(pools.begin(), pools.end());
  std::ranges::stable_sort(by_load, {}, [this](PoolId pool) { return ledger_.load(pool); });
  Ledger future;
  std::map<PoolId, PoolId> twins;
  std::map<PoolId, PoolId> originals;
  for (const PoolId pool : by_load) {
    twins[pool] = future.add_node(at_least_zero(allocation_tracker_.prospect(pool, request)),
                                  allocation_tracker_.devices_in_prospect(pool, request));
    originals[twins[pool]] = pool;
  }
  for (PoolId& pool : held) pool = twins.at(pool);
  for (BundleRequest& part : parts) {
    for (PoolId& pool : part.nodes) pool = twins.at(pool);
  }

  const auto allocations =
      arrange(future, parts, group != nullptr ? group->strategy : Strategy::pack, {}, held);
  for (std::size_t i = 0; allocations && i < parts.size(); ++i) {
    const PoolId pool = originals.at((*allocations)[i].node);
    reservation.amounts[pool] += parts[i].amounts;
    reservation.gpus[pool].push_back(parts[i].amounts.gpus);
  }
  queue.has_lasting_obstacle = !allocations;
  if (!allocations) queue.plans_to_skip = pools.size() / pools_for_each_plan;
}

bool Reservations::lets_pass(const ResourceRequest& request) const {
  if (request.claimant.depth == 1 && request.claimant.serves.empty()) return false;
  for (const auto& [id, reservation] : reservations_) {
    const ResourceRequest& large = reservation.queue->first();
    if (large.workload == request.workload) continue;
    for (const auto& [pool, amounts] : reservation.amounts) {
      for (const auto& [lender, cpus] : ledger_.lenders_to(pool, request.claimant)) {
        if (allocation_tracker_.is_passing(lender, large)) return true;
      }
    }
  }
  return false;
}

void Reservations::on_placed(const RequestQueue& queue,
                             const std::vector<Allocation>& allocations) {
  const Reservation* reservation = find(queue);
  if (reservation == nullptr || reservation->excess == 0) return;
  for (const Allocation& allocation : allocations)
    beyond_share_[allocation.grant] = {reservation->debtor, reservation->excess};
}

void Reservations::on_released(GrantId id, const AllocationTracker::Holder& holder) {
  const auto entry = beyond_share_.extract(id);
  if (!entry) return;
  const auto& [debtor, excess] = entry.mapped();
  const auto now = static_cast<double>(allocation_tracker_.now());
  double& repaid_at = repaid_at_[debtor];
  repaid_at = std::max(repaid_at, now + (now - static_cast<double>(holder.granted_at)) * excess);
}

void Reservations::lift(const RequestQueue& queue, std::set<PoolId>& gained) {
  const auto entry = reservations_.extract(queue.id);
  if (!entry) return;
  shares_.promised().subtract(queue.first().claimant, entry.mapped().promised);
  for (const auto& [pool, amounts] : entry.mapped().amounts) {
    ledger_.put_back(pool, amounts);
    gained.insert(pool);
  }
}

bool Reservations::is_hopeless(const Reservation& reservation) {
  const ResourceRequest& request = reservation.queue->first();
  if (reservation.queue->why_never || node_selector_.asked(request) != reservation.asked)
    return true;
  return std::ranges::any_of(reservation.amounts, [&](const auto& part) {
    const auto& [pool, amounts] = part;
    if (!ledger_.has(pool) || !node_selector_.may_use(request, pool)) return true;
    Amounts prospect = allocation_tracker_.prospect(pool, request);
    return !could_hold(prospect += amounts, amounts) ||
           !Ledger::has_room(allocation_tracker_.devices_in_prospect(pool, request),
                             reservation.gpus.at(pool));
  });
}

void Reservations::lift_hopeless(std::set<PoolId>& gained) {
  // The youngest queues first, since each cancelled reservation leaves more for the others.
  std::vector<const Reservation*> reservations;
  reservations.reserve(reservations_.size());
  for (const auto& [id, reservation] : reservations_) reservations.push_back(&reservation);
  std::ranges::reverse(reservations);
  for (const Reservation* reservation : reservations) {
    if (is_hopeless(*reservation)) lift(*reservation->queue, gained);
  }
  const auto now = static_cast<double>(allocation_tracker_.now());
  std::erase_if(repaid_at_, [now](const auto& debtor) { return debtor.second <= now; });
}

}  // namespace tuned::runtime
