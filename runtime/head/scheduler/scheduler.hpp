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

/// Decides who gets resources next: of those that fit, the one that is furthest below its share.
class Scheduler {
 public:
  struct Placed {
    Workload workload;
    Allocation allocation;  ///< Not for a group.
  };

  struct OwnerUsage {
    Amounts holds;
    std::uint32_t waiting = 0;  ///< How many requests.
  };

  /// Where `may_grow`, nodes may yet join, so what fits nowhere waits with a warning.
  Scheduler(Ledger& ledger, const Nodes& nodes, Groups& groups, Outbox& outbox, bool may_grow)
      : ledger_(ledger), nodes_(nodes), groups_(groups), outbox_(outbox), may_grow_(may_grow) {}

  /// Checks a demand made in `scope`, and throws where it can never be met.
  [[nodiscard]] ResourceRequest vet(Workload workload, const proto::Demand& demand,
                                    const ScopeRecord& scope, Claimant claimant);
  /// Likewise. The group joins the queue when its GroupLife says so.
  void vet(const GroupRecord& group);

  void enqueue(ResourceRequest request);
  void enqueue(const GroupRecord& group) { enqueue(request_of(group)); }
  /// Takes it out of the queue, if it is there, and out of `group`.
  void withdraw(const Workload& workload, const std::string& group);

  /// To be called when resources were freed or lent.
  void reconsider();
  void on_nodes_changed();
  /// To be called until it gives nothing.
  [[nodiscard]] std::vector<Placed> place();
  /// Those that have been found to need a node that is lost for good, since the last call.
  [[nodiscard]] std::vector<Workload> take_stranded() { return std::exchange(stranded_, {}); }

  /// From now on this lease for tasks may be recalled.
  void on_lease_in_use(GrantId grant) { lease_revoker_.on_in_use(grant); }
  /// After place(): the ids of the leases to ask back.
  [[nodiscard]] std::vector<std::string> take_recalls() { return lease_revoker_.take(queue_); }

  /// `grant` is that of `request`, by an earlier head.
  void recover(GrantId grant, ResourceRequest request);
  /// It is in its group, whether it runs or is yet to join the queue.
  void enrol(const ResourceRequest& request);
  void on_can_leave(const std::string& group, const std::string& lease);
  /// Every second: the ids of the trials' leases to ask back. None where `patience_s` is 0.
  [[nodiscard]] std::vector<std::string> preempt(int patience_s) {
    return preemption_.on_second(queue_, patience_s);
  }

  void set_weight(const std::string& user, double weight) { shares_.set_weight(user, weight); }
  /// Every few seconds.
  void on_tick();

  [[nodiscard]] const Amounts& held_by(const std::string& user) const {
    return ledger_.accounts().of_user(user);
  }
  /// Of an experiment, or of a job apart from its experiments.
  [[nodiscard]] OwnerUsage usage_of_owner(const std::string& scope) const;
  /// Adds a row for each thing that waits and that `viewer` sees: all of them, or else those that
  /// have, or are inside a scope that has, an id that starts with `start`. A row without a reason
  /// has the reason and the holders of the row before it.
  void explain(const std::string& start, const Viewer& viewer, const Scopes& scopes,
               proto::Reply& reply) const;
  /// Adds all that waits and that a new node could serve.
  void list_pending_demand(proto::Reply& reply) const;

  [[nodiscard]] const WaitQueue& queue() const { return queue_; }
  [[nodiscard]] const NodeSelector& node_selector() const { return node_selector_; }
  [[nodiscard]] const AllocationTracker& holders() const { return holders_; }

 private:
  [[nodiscard]] Work work_of(const ResourceRequest& request) const;
  RequestQueue& join_line(ResourceRequest request);
  ResourceRequest leave_line(const Workload& workload);
  void report_never(const ResourceRequest& request, const std::string& why, bool is_news);
  void review(RequestQueue& line);

  [[nodiscard]] Shares::Rank rank(const RequestQueue& line) const;
  [[nodiscard]] Claimant claimant_of(const RequestQueue& line) const;
  [[nodiscard]] std::set<PoolId> take_gained();
  [[nodiscard]] bool may_fit(const RequestQueue& line, const std::set<PoolId>& gained);
  [[nodiscard]] std::optional<std::vector<Allocation>> allocation(RequestQueue& line,
                                                                  const std::set<PoolId>& gained);
  Placed admit(RequestQueue& line, const std::vector<Allocation>& allocations);

  // explanation.cpp
  [[nodiscard]] std::string reason_for(const RequestQueue& line,
                                       const std::set<PoolId>& pools) const;
  void add_holders(const ResourceRequest& request, const std::set<PoolId>& pools,
                   const Viewer& viewer, const Scopes& scopes, proto::WaitRow& row) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  Groups& groups_;
  Outbox& outbox_;
  bool may_grow_;
  WaitQueue queue_;
  NodeSelector node_selector_{ledger_, nodes_, groups_};
  Shares shares_{ledger_.accounts(), nodes_.total()};
  AllocationTracker holders_{ledger_};
  Reservations reservations_{ledger_, node_selector_, holders_, shares_};
  LeaseRevoker lease_revoker_{ledger_, node_selector_, holders_, shares_, reservations_};
  Preemption preemption_{ledger_, nodes_, groups_, node_selector_, shares_, holders_};
  std::vector<Workload> stranded_;
  std::uint64_t last_arrival_ = 0;

  // What has happened since the last pass.
  std::set<PoolId> gained_;
  std::set<std::string> changed_groups_;
  bool has_untried_ = false;
};

}  // namespace tuned::runtime
