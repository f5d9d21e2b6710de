#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/allocation_tracker.hpp"
#include "runtime/head/scheduler/node_selector.hpp"
#include "runtime/head/scheduler/shares.hpp"
#include "runtime/head/scheduler/wait_queue.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {

/// Keeps small requests from starving large ones: reserves resources for the first request of a
/// queue as they come free, but only if all that blocks it is passing (see AllocationTracker).
class Reservations {
 public:
  struct Reservation {
    const RequestQueue* queue = nullptr;
    std::map<PoolId, Amounts> amounts;
    std::map<PoolId, std::vector<std::int64_t>> gpus;  ///< The GPUs of each part planned there.
    Amounts promised;                                  ///< The part of `amounts` on nodes.
    Amounts asked;
    double excess = 0;   ///< As in Shares::excess().
    std::string debtor;  ///< The user or the owner that goes beyond its share.
  };

  Reservations(Ledger& ledger, const NodeSelector& node_selector, const AllocationTracker& holders,
               Shares& shares)
      : ledger_(ledger),
        node_selector_(node_selector),
        allocation_tracker_(holders),
        shares_(shares) {}

  /// Whether `allocations` took resources that the queue's first request is short of.
  [[nodiscard]] bool is_overtaken(const RequestQueue& queue,
                                  const std::vector<Allocation>& allocations) const;
  /// Reserves for a queue that the lower-ranked `rival` is about to overtake, if fair and useful.
  void consider(RequestQueue& queue, const ResourceRequest& rival);
  /// Whether `request` may use reserved resources, since a holder that blocks them may wait for it.
  [[nodiscard]] bool lets_pass(const ResourceRequest& request) const;

  /// Runs `attempt` with the queue's own reservation made available, and returns its result.
  template <class Attempt>
  auto for_queue(const RequestQueue& queue, const Attempt& attempt) {
    const Reservation* own = find(queue);
    if (own == nullptr) return attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.put_back(pool, amounts);
    auto result = attempt();
    for (const auto& [pool, amounts] : own->amounts) ledger_.set_aside(pool, amounts);
    return result;
  }

  void on_placed(const RequestQueue& queue, const std::vector<Allocation>& allocations);
  void on_released(GrantId id, const AllocationTracker::Holder& holder);
  /// Both cancel reservations, and add the pools that this frees to `gained`.
  void lift(const RequestQueue& queue, std::set<PoolId>& gained);
  void lift_hopeless(std::set<PoolId>& gained);

  [[nodiscard]] const Reservation* find(const RequestQueue& queue) const {
    return look_up(reservations_, queue.id);
  }
  /// By RequestQueue::id.
  [[nodiscard]] const std::map<std::uint64_t, Reservation>& all() const { return reservations_; }

 private:
  void plan(RequestQueue& queue, Reservation& reservation) const;
  [[nodiscard]] bool is_hopeless(const Reservation& reservation);

  Ledger& ledger_;
  const NodeSelector& node_selector_;
  const AllocationTracker& allocation_tracker_;
  Shares& shares_;
  std::map<std::uint64_t, Reservation> reservations_;
  std::unordered_map<GrantId, std::pair<std::string, double>> beyond_share_;
  /// By debtor: the tick before which it may not reserve beyond its share again.
  std::unordered_map<std::string, double> repaid_at_;
};

}  // namespace tuned::runtime
