#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/scheduler/reservations.hpp"

namespace tuned::runtime {

/// Decides which task leases to revoke: those whose resources a waiting request needs, and would
/// get. The others stay with their callers, whose tasks then never pass through the head.
class LeaseRevoker {
 public:
  LeaseRevoker(const Ledger& ledger, const NodeSelector& node_selector, AllocationTracker& holders,
               const Shares& shares, const Reservations& reservations)
      : ledger_(ledger),
        node_selector_(node_selector),
        allocation_tracker_(holders),
        shares_(shares),
        reservations_(reservations) {}

  /// Makes the lease revocable. Its worker is ready, so it runs a task before it is returned.
  void on_in_use(GrantId id);
  void on_released(GrantId id, const AllocationTracker::Holder& holder);
  void on_changed(PoolId pool) { changed_.insert(pool); }
  /// Returns the ids of the leases to revoke. No id is returned twice.
  [[nodiscard]] std::vector<std::string> take(WaitQueue& wait_queue);

 private:
  /// The leases of one owner's tasks of one shape.
  struct Batch {
    Claimant claimant;
    std::string shape;
    Amounts each;
    std::map<PoolId, std::set<GrantId>> kept;  ///< The leases that are not yet revoked.
    std::set<GrantId> all;
  };

  [[nodiscard]] bool gives_way(const Batch& batch, const ResourceRequest& request) const;
  void examine(Batch& batch, RequestQueue& queue, const std::string& key);
  /// Whether the batch's leases in `pool` block the first request of a RequestQueue.
  [[nodiscard]] bool is_in_the_way(const Batch& batch, const RequestQueue& queue,
                                   PoolId pool) const;
  void recall_for(const RequestQueue& queue, Batch& batch, PoolId pool);

  const Ledger& ledger_;
  const NodeSelector& node_selector_;
  AllocationTracker& allocation_tracker_;
  const Shares& shares_;
  const Reservations& reservations_;
  std::map<std::string, Batch> batches_;  ///< By owner and shape.
  std::set<PoolId> changed_;
  std::vector<std::string> recalled_;
};

}  // namespace tuned::runtime
