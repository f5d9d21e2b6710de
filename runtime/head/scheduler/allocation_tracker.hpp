#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/resource_request.hpp"
#include "runtime/head/state/ledger.hpp"

namespace tuned::runtime {

/// Who holds each grant and since when, and so which grants are worth waiting for.
///
/// Nothing says how long it will run. A holder is taken to be *passing* where work of the same user
/// and kind has ended while the request has waited, and it is not much older than that became. The
/// rest may last for ever. So may all in the end, if nothing ends.
class AllocationTracker {
 public:
  struct Holder {
    Workload workload;
    Work work = Work::actor;
    Claimant claimant;
    std::string shape;
    PoolId pool{};
    std::uint64_t granted_at = 0;  ///< In ticks.
    std::uint64_t aged_from = 0;   ///< For a task's lease, its recall.
    bool is_recalled = false;
    bool is_leaving = false;  ///< A trial that has been asked to checkpoint and go.
  };

  explicit AllocationTracker(const Ledger& ledger) : ledger_(ledger) {}

  void add(GrantId id, const ResourceRequest& request);
  void remove(GrantId id);
  void on_recalled(GrantId id);
  void on_leaving(GrantId id) { holders_.at(id).is_leaving = true; }
  void on_tick() { ++now_; }

  /// Null for a grant that was only tried out.
  [[nodiscard]] const Holder* find(GrantId id) const;
  [[nodiscard]] const std::set<GrantId>& in(PoolId pool) const;
  [[nodiscard]] std::uint64_t now() const { return now_; }
  /// How many have ended so far.
  [[nodiscard]] std::uint64_t ends() const { return ends_; }
  [[nodiscard]] bool is_passing(GrantId id, const ResourceRequest& waiter) const;
  /// What `pool` will have for `waiter` once the passing holders are gone.
  [[nodiscard]] Amounts prospect(PoolId pool, const ResourceRequest& waiter) const;
  /// What each of its GPUs will then have free, whatever is set aside.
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
  /// By user and kind, the ends that no later one has matched in age.
  std::map<std::pair<std::string, Work>, std::vector<End>> longest_;
  std::uint64_t now_ = 0;
  std::uint64_t ends_ = 0;
};

}  // namespace tuned::runtime
