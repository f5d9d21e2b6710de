#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/allocation_tracker.hpp"
#include "runtime/head/scheduler/node_selector.hpp"
#include "runtime/head/scheduler/shares.hpp"
#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

/// Keeps small requests from starving large ones: sets resources aside for the first of a line as
/// they come free, but only where passing holders are all that is in its way.
class Reservations {
 public:
  struct Reservation {
    const RequestQueue* line = nullptr;
    std::map<PoolId, Amounts> amounts;
    std::map<PoolId, std::vector<std::int64_t>> gpus;  ///< Those of each part that goes there.
    Amounts promised;                                  ///< What of that is on nodes.
    Amounts asked;
    double excess = 0;   ///< As in Shares.
    std::string debtor;  ///< The user or the owner that goes beyond its share.
  };

  Reservations(Ledger& ledger, const NodeSelector& node_selector, const AllocationTracker& holders,
               Shares& shares)
      : ledger_(ledger), node_selector_(node_selector), holders_(holders), shares_(shares) {}

  /// Whether `allocations` have taken some of what `line` lacks.
  [[nodiscard]] bool is_overtaken(const RequestQueue& line,
                                  const std::vector<Allocation>& allocations) const;
  /// `rival` is about to overtake `line`, whose turn it is. Holds back, if that is fair and of use.
  void consider(RequestQueue& line, const ResourceRequest& rival);
  /// Whether a holder that something is held back for may itself be waiting for `request`.
  [[nodiscard]] bool lets_pass(const ResourceRequest& request) const;

  /// Gives what `attempt` gives while the line's own resources are not set aside.
  template <class Attempt>
  auto for_line(const RequestQueue& line, const Attempt& attempt) {
    const Reservation* own = find(line);
    if (own == nullptr) return attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.put_back(pool, amounts);
    auto result = attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.set_aside(pool, amounts);
    return result;
  }

  void on_placed(const RequestQueue& line, const std::vector<Allocation>& allocations);
  void on_released(GrantId id, const AllocationTracker::Holder& holder);
  /// Both add the pools that they open up to `gained`.
  void lift(const RequestQueue& line, std::set<PoolId>& gained);
  void lift_hopeless(std::set<PoolId>& gained);

  [[nodiscard]] const Reservation* find(const RequestQueue& line) const;
  /// By the id of the line.
  [[nodiscard]] const std::map<std::uint64_t, Reservation>& all() const { return reservations_; }

 private:
  void plan(RequestQueue& line, Reservation& reservation) const;
  [[nodiscard]] bool is_hopeless(const Reservation& reservation);

  Ledger& ledger_;
  const NodeSelector& node_selector_;
  const AllocationTracker& holders_;
  Shares& shares_;
  std::map<std::uint64_t, Reservation> reservations_;
  std::unordered_map<GrantId, std::pair<std::string, double>> beyond_share_;
  /// By debtor, the tick until which it does not go beyond its share again.
  std::unordered_map<std::string, double> repaid_at_;
};

}  // namespace tuned::runtime
