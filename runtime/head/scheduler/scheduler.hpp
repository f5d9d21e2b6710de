#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/scheduler/lease_revoker.hpp"
#include "runtime/head/scheduler/preemption.hpp"
#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/groups.hpp"
#include "runtime/head/state/scopes.hpp"

namespace tuned::runtime {

/// Places waiting work: of the requests that fit, first the one furthest below its fair share.
class Scheduler {
 public:
  struct Placed {
    Workload workload;
    Allocation allocation;  ///< Not for a group.
  };

  /// With `may_grow`, a request that fits no node waits, with a warning, for one to join.
  Scheduler(Ledger& ledger, const Nodes& nodes, Groups& groups, Outbox& outbox, bool may_grow)
      : ledger_(ledger), nodes_(nodes), groups_(groups), outbox_(outbox), may_grow_(may_grow) {}

  /// Validates a demand made in `scope`, and builds its request. Throws if it can never be met.
  [[nodiscard]] ResourceRequest vet(Workload workload, const proto::Demand& demand,
                                    const ScopeRecord& scope, Claimant claimant);
  /// Validates a group likewise. Its GroupLife enqueues it later.
  void vet(const GroupRecord& group);

  void enqueue(ResourceRequest request);
  void enqueue(const GroupRecord& group) { enqueue(request_of(group)); }
  /// Removes `workload` from the wait queue, if it is there, and from the members of `group`.
  void withdraw(const Workload& workload, const std::string& group);

  /// Call after resources were freed or lent, so that place() tries those pools again.
  void reconsider();
  void on_nodes_changed();
  /// Allocates resources to the waiting requests that fit. Call until it returns none.
  [[nodiscard]] std::vector<Placed> place();
  /// Returns the workloads found, since the last call, to need a node that is lost for good.
  [[nodiscard]] std::vector<Workload> take_stranded() { return std::exchange(stranded_, {}); }

  /// Makes this task lease revocable.
  void on_lease_in_use(GrantId grant) { lease_revoker_.on_in_use(grant); }
  /// Call after place(). Returns the ids of the task leases to revoke.
  [[nodiscard]] std::vector<std::string> take_recalls() { return lease_revoker_.take(wait_queue_); }

  /// Records that `request` held `grant` before the head restarted.
  void recover(GrantId grant, ResourceRequest request);
  /// Adds the request's workload to the members of its placement group, if it has one.
  void enrol(const ResourceRequest& request);
  void on_can_leave(const std::string& group, const std::string& lease);
  /// Call every second. Returns the ids of the trial leases to revoke: none if `patience_s` is 0.
  [[nodiscard]] std::vector<std::string> preempt(int patience_s) {
    return preemption_.on_second(wait_queue_, patience_s);
  }

  void set_weight(const std::string& user, double weight) { shares_.set_weight(user, weight); }
  /// Every few seconds.
  void on_tick();

  /// Adds a row for each waiting request that `viewer` may see and whose id, group or enclosing
  /// scope starts with `start`. A row without a reason shares the reason and the holders of the row
  /// before it.
  void explain(const std::string& start, const Viewer& viewer, const Scopes& scopes,
               proto::Reply& reply) const;
  /// Adds the waiting requests that a new node could serve.
  void list_pending_demand(proto::Reply& reply) const;

  [[nodiscard]] const Accounts& accounts() const { return ledger_.accounts(); }
  [[nodiscard]] const WaitQueue& wait_queue() const { return wait_queue_; }
  [[nodiscard]] const NodeSelector& node_selector() const { return node_selector_; }
  [[nodiscard]] const AllocationTracker& holders() const { return allocation_tracker_; }

 private:
  [[nodiscard]] Work work_of(const ResourceRequest& request) const;
  RequestQueue& add_to_queue(ResourceRequest request);
  ResourceRequest remove_from_queue(const Workload& workload);
  void report_never(const ResourceRequest& request, const std::string& why, bool is_news);
  void review(RequestQueue& queue);

  [[nodiscard]] Shares::Rank rank(const RequestQueue& queue) const;
  [[nodiscard]] Claimant claimant_of(const RequestQueue& queue) const;
  [[nodiscard]] std::set<PoolId> take_gained();
  [[nodiscard]] bool may_fit(const RequestQueue& queue, const std::set<PoolId>& gained);
  [[nodiscard]] std::optional<std::vector<Allocation>> try_allocate(RequestQueue& queue,
                                                                    const std::set<PoolId>& gained);
  Placed admit(RequestQueue& queue, const std::vector<Allocation>& allocations);

  // Defined in explanation.cpp.
  [[nodiscard]] std::string reason_for(const RequestQueue& queue,
                                       const std::set<PoolId>& pools) const;
  void add_holders(const ResourceRequest& request, const std::set<PoolId>& pools,
                   const Viewer& viewer, const Scopes& scopes, proto::WaitRow& row) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  Groups& groups_;
  Outbox& outbox_;
  bool may_grow_;
  WaitQueue wait_queue_;
  NodeSelector node_selector_{ledger_, nodes_, groups_};
  Shares shares_{ledger_.accounts(), nodes_.total()};
  AllocationTracker allocation_tracker_{ledger_};
  Reservations reservations_{ledger_, node_selector_, allocation_tracker_, shares_};
  LeaseRevoker lease_revoker_{ledger_, node_selector_, allocation_tracker_, shares_, reservations_};
  Preemption preemption_{ledger_, nodes_, groups_, node_selector_, shares_, allocation_tracker_};
  std::vector<Workload> stranded_;
  std::uint64_t last_arrival_ = 0;

  // What has changed since the last place().
  std::set<PoolId> gained_;
  std::set<std::string> changed_groups_;
  bool has_untried_ = false;
};

}  // namespace tuned::runtime
