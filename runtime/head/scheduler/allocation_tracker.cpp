#include "runtime/head/scheduler/allocation_tracker.hpp"

#include <algorithm>

namespace tuned::runtime {

void AllocationTracker::add(GrantId id, const ResourceRequest& request) {
  Holder& holder = holders_[id];
  holder.workload = request.workload;
  holder.work = request.work;
  holder.claimant = request.claimant;
  holder.shape = request.shape;
  holder.pool = ledger_.pool_of(id);
  holder.granted_at = holder.aged_from = now_;
  by_pool_[holder.pool].insert(id);
}

void AllocationTracker::remove(GrantId id) {
  const Holder holder = std::move(holders_.extract(id).mapped());
  by_pool_[holder.pool].erase(id);
  if (by_pool_[holder.pool].empty()) by_pool_.erase(holder.pool);

  // A task lease that was never revoked ran any number of tasks, so its age predicts nothing.
  const bool says_nothing = holder.work == Work::task && !holder.is_recalled;
  const std::uint64_t age = says_nothing ? 0 : now_ - holder.aged_from;
  std::vector<End>& longest = longest_[{holder.claimant.user, holder.work}];
  while (!longest.empty() && longest.back().age <= age) longest.pop_back();
  longest.push_back({++ends_, age});
}

void AllocationTracker::on_recalled(GrantId id) {
  holders_.at(id).is_recalled = true;
  holders_.at(id).aged_from = now_;
}

const std::set<GrantId>& AllocationTracker::in(PoolId pool) const {
  const auto grants = by_pool_.find(pool);
  return grants == by_pool_.end() ? none_ : grants->second;
}

bool AllocationTracker::is_passing(GrantId id, const ResourceRequest& waiter) const {
  const Holder& holder = holders_.at(id);
  if (holder.workload == waiter.workload) return false;
  if (holder.is_leaving) return true;
  // A task lease can be revoked for any request, except one for tasks of the same shape.
  if (holder.work == Work::task && !holder.is_recalled) return holder.shape != waiter.shape;
  // The + 1 allows for ages being rounded to ticks.
  const auto is_within = [&](std::uint64_t age) { return now_ - holder.aged_from <= 2 * age + 1; };
  if (const auto ends = longest_.find({holder.claimant.user, holder.work});
      ends != longest_.end()) {
    const auto end = std::ranges::upper_bound(ends->second, waiter.ends_before, {}, &End::number);
    if (end != ends->second.end()) return is_within(end->age);
  }
  return holder.is_recalled && is_within(0);
}

std::int64_t AllocationTracker::lent_for_good(PoolId pool, const ResourceRequest& waiter) const {
  std::int64_t cpus = 0;
  // A waiting worker in a bundle also lends to work on the bundle's node.
  for (const PoolId place : std::set{pool, ledger_.node_of(pool)}) {
    for (const GrantId borrower : in(place)) {
      for (const Ledger::Loan& loan : ledger_.loans_to(borrower, pool, waiter.claimant)) {
        if (is_passing(borrower, waiter)) break;
        // A borrower that outlasts its lender takes the CPUs from its own pool.
        if (is_passing(loan.lender, waiter) ? place == pool : loan.is_missed) cpus += loan.cpus;
      }
    }
  }
  return cpus;
}

Ledger::Devices AllocationTracker::devices_in_prospect(PoolId pool,
                                                       const ResourceRequest& waiter) const {
  Ledger::Devices devices = ledger_.free_devices(pool);
  if (devices.empty()) return devices;
  for (const GrantId id : in(pool)) {
    if (!is_passing(id, waiter)) continue;
    for (const auto& [device, amount] : ledger_.devices_of(id)) devices.at(device) += amount;
  }
  return devices;
}

Amounts AllocationTracker::prospect(PoolId pool, const ResourceRequest& waiter) const {
  Amounts amounts = ledger_.unspoken_for(pool);
  amounts.cpus += ledger_.debt_of(pool) - lent_for_good(pool, waiter);
  for (const GrantId id : in(pool)) {
    if (is_passing(id, waiter)) amounts += ledger_.taken_by(id);
  }
  for (const auto& [lender, cpus] : ledger_.lenders_to(pool, waiter.claimant)) {
    if (!is_passing(lender, waiter)) amounts.cpus += cpus;
  }
  return amounts;
}

}  // namespace tuned::runtime
