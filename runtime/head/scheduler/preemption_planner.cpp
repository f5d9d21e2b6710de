#include "runtime/head/scheduler/preemption_planner.hpp"

#include <algorithm>
#include <numeric>

namespace tuned::runtime {

PreemptionPlanner::PreemptionPlanner(const Ledger& ledger, const Nodes& nodes) : ledger_(ledger) {
  for (const auto& [pool, node] : nodes.all()) {
    if (node.alive) rooms_[pool] = {ledger.available(pool), ledger.free_devices(pool)};
  }
}

void PreemptionPlanner::release(const Lot& lot, Rooms& rooms) const {
  for (const GrantId grant : lot) {
    Room& room = rooms.at(ledger_.pool_of(grant));
    room.amounts += ledger_.taken_by(grant);
    for (const auto& [device, amount] : ledger_.devices_of(grant)) room.devices[device] += amount;
  }
}

std::optional<PreemptionPlanner::Rooms> PreemptionPlanner::fit(
    Need need, std::span<const Lot> lots, std::span<const std::size_t> chosen) const {
  Rooms rooms = rooms_;
  for (const std::size_t lot : chosen) release(lots[lot], rooms);
  Ledger future;
  std::map<PoolId, PoolId> twins;
  std::map<PoolId, PoolId> originals;
  for (const auto& [pool, room] : rooms) {
    originals[twins[pool] = future.add_node(room.amounts, room.devices)] = pool;
  }
  for (PoolId& pool : need.held) pool = twins.at(pool);
  for (BundleRequest& part : need.parts) {
    for (PoolId& pool : part.nodes) pool = twins.at(pool);
  }
  const auto allocations = arrange(future, need.parts, need.strategy, {}, need.held);
  if (!allocations) return std::nullopt;
  Rooms left;
  for (const Allocation& allocation : *allocations) {
    left[originals.at(allocation.node)] = {future.available(allocation.node),
                                           future.free_devices(allocation.node)};
  }
  return left;
}

std::optional<std::vector<std::size_t>> PreemptionPlanner::make_room(const Need& need,
                                                                     std::span<const Lot> lots) {
  std::vector<std::size_t> chosen;
  std::optional<Rooms> left = fit(need, lots, chosen);
  while (!left && chosen.size() < lots.size()) {
    chosen.resize(std::min(2 * chosen.size() + 1, lots.size()));
    std::iota(chosen.begin(), chosen.end(), 0);
    left = fit(need, lots, chosen);
  }
  if (!left) return std::nullopt;
  Rooms used = std::move(*left);
  const auto is_elsewhere = [&](std::size_t lot) {
    return std::ranges::none_of(
        lots[lot], [&](GrantId grant) { return used.contains(ledger_.pool_of(grant)); });
  };
  std::erase_if(chosen, is_elsewhere);
  for (std::size_t i = chosen.size(); i-- > 0;) {
    std::vector<std::size_t> fewer = chosen;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(i));
    if (std::optional<Rooms> still = fit(need, lots, fewer)) {
      used = std::move(*still);
      chosen = std::move(fewer);
    }
  }
  for (const std::size_t lot : chosen) release(lots[lot]);
  for (auto& [pool, room] : used) rooms_[pool] = std::move(room);
  return chosen;
}

}  // namespace tuned::runtime
