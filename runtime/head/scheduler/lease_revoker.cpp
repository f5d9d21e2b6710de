#include "runtime/head/scheduler/lease_revoker.hpp"

namespace tuned::runtime {

void LeaseRevoker::on_in_use(GrantId id) {
  const AllocationTracker::Holder& holder = *holders_.find(id);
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

bool LeaseRevoker::is_in_the_way(const Batch& batch, const RequestQueue& line, PoolId pool) const {
  // Enough GPUs may be free in all, and yet in pieces that are too small.
  const bool has_gpus = batch.each.gpus > 0;
  if (const Reservations::Reservation* reservation = reservations_.find(line)) {
    Amounts missing;
    return is_short({}, missing -= ledger_.unspoken_for(pool), batch.each) ||
           (has_gpus && !Ledger::has_room(ledger_.free_devices(pool), reservation->gpus.at(pool)));
  }
  const ResourceRequest& request = line.first();
  return node_selector_.may_use(request, pool) &&
         (is_short(ledger_.available(pool), node_selector_.asked(request), batch.each) ||
          (has_gpus && node_selector_.lacks_device(request, pool))) &&
         node_selector_.would_fit(request, pool, holders_.prospect(pool, request),
                                  holders_.devices_in_prospect(pool, request));
}

void LeaseRevoker::recall_for(const RequestQueue& line, Batch& batch, PoolId pool) {
  const auto kept = batch.kept.find(pool);
  if (kept == batch.kept.end() || !is_in_the_way(batch, line, pool)) return;
  for (const GrantId id : kept->second) {
    holders_.on_recalled(id);
    recalled_.push_back(holders_.find(id)->workload.id);
  }
  batch.kept.erase(kept);
}

void LeaseRevoker::examine(Batch& batch, RequestQueue& line, const std::string& key) {
  const ResourceRequest& request = line.first();
  if (const Reservations::Reservation* reservation = reservations_.find(line)) {
    for (const auto& [pool, amounts] : reservation->amounts) recall_for(line, batch, pool);
    return;
  }
  if (line.has_lasting_obstacle || !gives_way(batch, request)) {
    line.examined.erase(key);
  } else if (line.examined.insert(key).second) {
    for (auto kept = batch.kept.begin(); kept != batch.kept.end();) {
      recall_for(line, batch, (kept++)->first);
    }
  } else {
    for (const PoolId pool : changed_) recall_for(line, batch, pool);
  }
}

std::vector<std::string> LeaseRevoker::take(WaitQueue& queue) {
  for (auto& [key, batch] : batches_) {
    for (auto& [id, line] : queue.lines()) {
      if (batch.kept.empty()) break;
      const ResourceRequest& request = line.first();
      const bool is_own =
          request.shape == batch.shape && request.claimant.owner == batch.claimant.owner;
      if (!is_own && !line.why_never && request.work != Work::trials_worker)
        examine(batch, line, key);
    }
  }
  changed_.clear();
  return std::exchange(recalled_, {});
}

}  // namespace tuned::runtime
