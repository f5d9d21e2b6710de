#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/head/scheduler/allocation_tracker.hpp"
#include "runtime/head/scheduler/node_selector.hpp"
#include "runtime/head/scheduler/shares.hpp"
#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

/// Decides which trials to preempt, for users who have long been below their fair share.
///
/// A victim keeps at least the share of the user who gains, so no two preempt each other in turn.
class Preemption {
 public:
  Preemption(const Ledger& ledger, const Nodes& nodes, const Groups& groups,
             const NodeSelector& node_selector, const Shares& shares, AllocationTracker& holders)
      : ledger_(ledger),
        nodes_(nodes),
        groups_(groups),
        node_selector_(node_selector),
        shares_(shares),
        allocation_tracker_(holders) {}

  /// Marks the trial with this group and lease as preemptible: it can checkpoint.
  void on_can_leave(const std::string& group, const std::string& lease);
  /// Returns the trial leases to revoke, once a user has been below their share for `patience_s`.
  [[nodiscard]] std::vector<std::string> on_second(const WaitQueue& wait_queue, int patience_s);

 private:
  struct Trial {
    std::string lease;
    bool is_leaving = false;
  };
  /// What each user will hold once the preempted trials have left.
  using Holdings = std::map<std::string, Amounts>;

  [[nodiscard]] std::vector<const ResourceRequest*> overdue(const WaitQueue& wait_queue,
                                                            int patience_s);
  [[nodiscard]] std::vector<const GroupRecord*> victims(const ResourceRequest& request,
                                                        Holdings held) const;
  [[nodiscard]] Amounts taken_by(const GroupRecord& group) const;

  const Ledger& ledger_;
  const Nodes& nodes_;
  const Groups& groups_;
  const NodeSelector& node_selector_;
  const Shares& shares_;
  AllocationTracker& allocation_tracker_;
  std::map<std::string, Trial> trials_;  ///< By group.
  std::map<std::string, int> below_for_s_;
};

}  // namespace tuned::runtime
