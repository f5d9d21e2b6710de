#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/resource_request.hpp"
#include "runtime/head/state/ledger.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {

/// Tracks who holds each grant and since when, to predict which grants are worth waiting for.
///
/// Work declares no run time. A holder counts as *passing* (likely to end soon) if work of the same
/// user and kind has ended while the request waited, and the holder is at most about twice as old
/// as that work got. Any other holder is *lasting*: it may run for ever.
class AllocationTracker {
 public:
  struct Holder {
    Workload workload;
    Work work = Work::actor;
    Claimant claimant;
    std::string shape;
    PoolId pool{};
    std::uint64_t granted_at = 0;  ///< In ticks.
    std::uint64_t aged_from = 0;   ///< Reset when a task's lease is revoked.
    bool is_recalled = false;
    bool is_leaving = false;  ///< A trial that is being preempted.
  };

  explicit AllocationTracker(const Ledger& ledger) : ledger_(ledger) {}

  void add(GrantId id, const ResourceRequest& request);
  void remove(GrantId id);
  void on_recalled(GrantId id);
  void on_leaving(GrantId id) { holders_.at(id).is_leaving = true; }
  void on_tick() { ++now_; }

  /// Null for a tentative grant, which was never added.
  [[nodiscard]] const Holder* find(GrantId id) const { return look_up(holders_, id); }
  [[nodiscard]] const std::set<GrantId>& in(PoolId pool) const;
  [[nodiscard]] std::uint64_t now() const { return now_; }
  /// How many grants have been released so far.
  [[nodiscard]] std::uint64_t ends() const { return ends_; }
  [[nodiscard]] bool is_passing(GrantId id, const ResourceRequest& waiter) const;
  /// What `pool` will have for `waiter` once the passing holders are gone.
  [[nodiscard]] Amounts prospect(PoolId pool, const ResourceRequest& waiter) const;
  /// What each GPU of `pool` will then have free, ignoring reservations.
  [[nodiscard]] Ledger::Devices devices_in_prospect(PoolId pool,
                                                    const ResourceRequest& waiter) const;

 private:
  /// The CPUs of `pool` that `waiter` will lack because lasting holders have borrowed them.
  [[nodiscard]] std::int64_t lent_for_good(PoolId pool, const ResourceRequest& waiter) const;

  struct End {
    std::uint64_t number = 0;
    std::uint64_t age = 0;
  };

  const Ledger& ledger_;
  std::unordered_map<GrantId, Holder> holders_;
  std::unordered_map<PoolId, std::set<GrantId>> by_pool_;
  std::set<GrantId> none_;
  /// By user and kind of work: each ended grant that lived longer than all that ended after it.
  std::map<std::pair<std::string, Work>, std::vector<End>> longest_;
  std::uint64_t now_ = 0;
  std::uint64_t ends_ = 0;
};

}  // namespace tuned::runtime
