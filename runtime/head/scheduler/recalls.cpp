#include "runtime/head/scheduler/recalls.hpp"

namespace tuned::runtime {

void Recalls::on_in_use(GrantId id) {
  const Holders::Holder& holder = *holders_.find(id);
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

void Recalls::on_released(GrantId id, const Holders::Holder& holder) {
  if (holder.work != Work::task) return;
  const auto entry = batches_.find(holder.claimant.owner + holder.shape);
  if (entry == batches_.end()) return;
  Batch& batch = entry->second;
  batch.all.erase(id);
  batch.kept[holder.pool].erase(id);
  if (batch.kept[holder.pool].empty()) batch.kept.erase(holder.pool);
  if (batch.all.empty()) batches_.erase(entry);
}

/// Whether, with one lease less, it would have at least as much as the one that waits.
bool Recalls::gives_way(const Batch& batch, const Want& want) const {
  const Shares::Rank holder = shares_.rank(batch.claimant, 0, batch.each);
  const Shares::Rank waiter = shares_.rank(want.claimant, 0, seating_.kept(want));
  if (batch.claimant.user != want.claimant.user) return holder.user_level >= waiter.user_level;
  // What is held inside a group is in nobody's share.
  if (batch.claimant.owner != want.claimant.owner && want.placement.group().empty()) {
    return holder.owner_level >= waiter.owner_level;
  }
  const auto own = batches_.find(want.claimant.owner + want.shape);
  return own == batches_.end() || own->second.all.size() < batch.all.size();
}

bool Recalls::is_in_the_way(const Batch& batch, const Line& line, PoolId pool) const {
  // Enough GPUs may be free in all, and yet in pieces that are too small.
  const bool has_gpus = batch.each.gpus > 0;
  if (const Holdbacks::Holdback* holdback = holdbacks_.find(line)) {
    Amounts missing;
    return is_short({}, missing -= ledger_.unspoken_for(pool), batch.each) ||
           (has_gpus && !Ledger::has_room(ledger_.free_devices(pool), holdback->gpus.at(pool)));
  }
  const Want& want = line.first();
  return seating_.may_use(want, pool) &&
         (is_short(ledger_.available(pool), seating_.asked(want), batch.each) ||
          (has_gpus && seating_.lacks_device(want, pool))) &&
         seating_.would_fit(want, pool, holders_.prospect(pool, want),
                            holders_.devices_in_prospect(pool, want));
}

void Recalls::recall_for(const Line& line, Batch& batch, PoolId pool) {
  const auto kept = batch.kept.find(pool);
  if (kept == batch.kept.end() || !is_in_the_way(batch, line, pool)) return;
  for (const GrantId id : kept->second) {
    holders_.on_recalled(id);
    recalled_.push_back(holders_.find(id)->tenant.id);
  }
  batch.kept.erase(kept);
}

void Recalls::examine(Batch& batch, Line& line, const std::string& key) {
  const Want& want = line.first();
  if (const Holdbacks::Holdback* holdback = holdbacks_.find(line)) {
    for (const auto& [pool, amounts] : holdback->amounts) recall_for(line, batch, pool);
    return;
  }
  if (line.has_lasting_obstacle || !gives_way(batch, want)) {
    line.examined.erase(key);
  } else if (line.examined.insert(key).second) {
    for (auto kept = batch.kept.begin(); kept != batch.kept.end();) {
      recall_for(line, batch, (kept++)->first);
    }
  } else {
    for (const PoolId pool : changed_) recall_for(line, batch, pool);
  }
}

std::vector<std::string> Recalls::take(WaitQueue& queue) {
  for (auto& [key, batch] : batches_) {
    for (auto& [id, line] : queue.lines()) {
      if (batch.kept.empty()) break;
      const Want& want = line.first();
      const bool is_own = want.shape == batch.shape && want.claimant.owner == batch.claimant.owner;
      if (!is_own && !line.why_never && want.work != Work::trials_worker) examine(batch, line, key);
    }
  }
  changed_.clear();
  return std::exchange(recalled_, {});
}

}  // namespace tuned::runtime
