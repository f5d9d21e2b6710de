#include "runtime/head/scheduler/lease_revoker.hpp"

namespace tuned::runtime {

void LeaseRevoker::on_in_use(GrantId id) {
  const AllocationTracker::Holder& holder = *allocation_tracker_.find(id);
  Batch& batch = batches_[holder.claimant.owner + holder.shape];
  if (batch.all.empty()) {
    batch.claimant = holder.claimant;
    batch.shape = holder.shape;
    batch.each = ledger_.amounts_of(id);
  }
  batch.all.insert(id);
  batch.kept[holder.pool].insert(id);
  changed_.insert(holder.pool);
}

void LeaseRevoker::on_released(GrantId id, const AllocationTracker::Holder& holder) {
  if (holder.work != Work::task) return;
  const auto entry = batches_.find(holder.claimant.owner + holder.shape);
  if (entry == batches_.end()) return;
  Batch& batch = entry->second;
  batch.all.erase(id);
  batch.kept[holder.pool].erase(id);
  if (batch.kept[holder.pool].empty()) batch.kept.erase(holder.pool);
  if (batch.all.empty()) batches_.erase(entry);
}

/// Whether `batch`, with one lease less, would still have at least the share of `request`'s owner.
bool LeaseRevoker::gives_way(const Batch& batch, const ResourceRequest& request) const {
  const Shares::Rank holder = shares_.rank(batch.claimant, 0, batch.each);
  const Shares::Rank waiter = shares_.rank(request.claimant, 0, node_selector_.kept(request));
  if (batch.claimant.user != request.claimant.user) return holder.user_level >= waiter.user_level;
  // What is held inside a group is in nobody's share.
  if (batch.claimant.owner != request.claimant.owner && request.placement.group().empty()) {
    return holder.owner_level >= waiter.owner_level;
  }
  const auto own = batches_.find(request.claimant.owner + request.shape);
  return own == batches_.end() || own->second.all.size() < batch.all.size();
}

bool LeaseRevoker::is_in_the_way(const Batch& batch, const RequestQueue& queue, PoolId pool) const {
  // Enough GPUs may be free in all, and yet in pieces that are too small.
  const bool has_gpus = batch.each.gpus > 0;
  if (const Reservations::Reservation* reservation = reservations_.find(queue)) {
    Amounts missing;
    return is_short({}, missing -= ledger_.unspoken_for(pool), batch.each) ||
           (has_gpus && !Ledger::has_room(ledger_.free_devices(pool), reservation->gpus.at(pool)));
  }
  const ResourceRequest& request = queue.first();
  return node_selector_.may_use(request, pool) &&
         (is_short(ledger_.available(pool), node_selector_.asked(request), batch.each) ||
          (has_gpus && node_selector_.lacks_device(request, pool))) &&
         node_selector_.would_fit(request, pool, allocation_tracker_.prospect(pool, request),
                                  allocation_tracker_.devices_in_prospect(pool, request));
}

void LeaseRevoker::recall_for(const RequestQueue& queue, Batch& batch, PoolId pool) {
  const auto kept = batch.kept.find(pool);
  if (kept == batch.kept.end() || !is_in_the_way(batch, queue, pool)) return;
  for (const GrantId id : kept->second) {
    allocation_tracker_.on_recalled(id);
    recalled_.push_back(allocation_tracker_.find(id)->workload.id);
  }
  batch.kept.erase(kept);
}

void LeaseRevoker::examine(Batch& batch, RequestQueue& queue, const std::string& key) {
  const ResourceRequest& request = queue.first();
  if (const Reservations::Reservation* reservation = reservations_.find(queue)) {
    for (const auto& [pool, amounts] : reservation->amounts) recall_for(queue, batch, pool);
    return;
  }
  if (queue.has_lasting_obstacle || !gives_way(batch, request)) {
    queue.examined.erase(key);
  } else if (queue.examined.insert(key).second) {
    for (auto kept = batch.kept.begin(); kept != batch.kept.end();) {
      recall_for(queue, batch, (kept++)->first);
    }
  } else {
    for (const PoolId pool : changed_) recall_for(queue, batch, pool);
  }
}

std::vector<std::string> LeaseRevoker::take(WaitQueue& wait_queue) {
  for (auto& [key, batch] : batches_) {
    for (auto& [id, queue] : wait_queue.queues()) {
      if (batch.kept.empty()) break;
      const ResourceRequest& request = queue.first();
      const bool is_own =
          request.shape == batch.shape && request.claimant.owner == batch.claimant.owner;
      if (!is_own && !queue.why_never && request.work != Work::trials_worker)
        examine(batch, queue, key);
    }
  }
  changed_.clear();
  return std::exchange(recalled_, {});
}

}  // namespace tuned::runtime
