#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/head/scheduler/forecast.hpp"
#include "runtime/head/scheduler/holders.hpp"
#include "runtime/head/scheduler/seating.hpp"
#include "runtime/head/scheduler/shares.hpp"
#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

/// Decides which trials are to checkpoint and leave, for users who have long been below their
/// share. A user gives up a trial only where they then still have at least as much as the one who
/// gains, so no two take turns at it.
class Preemption {
 public:
  Preemption(const Ledger& ledger, const Nodes& nodes, const Groups& groups, const Seating& seating,
             const Shares& shares, Holders& holders)
      : ledger_(ledger),
        nodes_(nodes),
        groups_(groups),
        seating_(seating),
        shares_(shares),
        holders_(holders) {}

  /// The trial with this group and this lease can checkpoint.
  void on_can_leave(const std::string& group, const std::string& lease);
  /// Gives the leases to recall, for those who have been below their share for `patience_s`.
  [[nodiscard]] std::vector<std::string> on_second(const WaitQueue& queue, int patience_s);

 private:
  struct Trial {
    std::string lease;
    bool is_leaving = false;
  };
  /// By user, as it will be once those that are leaving have left.
  using Holdings = std::map<std::string, Amounts>;

  [[nodiscard]] std::vector<const Want*> overdue(const WaitQueue& queue, int patience_s);
  [[nodiscard]] std::vector<const GroupRecord*> victims(const Want& want, Holdings held) const;
  [[nodiscard]] Amounts taken_by(const GroupRecord& group) const;

  const Ledger& ledger_;
  const Nodes& nodes_;
  const Groups& groups_;
  const Seating& seating_;
  const Shares& shares_;
  Holders& holders_;
  std::map<std::string, Trial> trials_;  ///< By group.
  std::map<std::string, int> below_for_s_;
};

}  // namespace tuned::runtime
