#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/scheduler/resource_request.hpp"
#include "runtime/head/state/groups.hpp"

namespace tuned::runtime {

[[nodiscard]] ResourceRequest request_of(const GroupRecord& group);

/// Finds the nodes or bundles where a request may run, for one worker or for a whole group.
class NodeSelector {
 public:
  NodeSelector(Ledger& ledger, const Nodes& nodes, const Groups& groups)
      : ledger_(ledger), nodes_(nodes), groups_(groups) {}

  /// The group that `request` reserves, or else the group that it runs in. Null if neither.
  [[nodiscard]] const GroupRecord* group_of(const ResourceRequest& request) const;
  /// The key of the request's RequestQueue: equal for requests that fit in the same places.
  [[nodiscard]] std::string likeness(const ResourceRequest& request) const;
  [[nodiscard]] std::optional<std::string> why_never(const ResourceRequest& request) const;
  /// The resources that `request` still needs. For a group, the sum of its missing bundles.
  [[nodiscard]] Amounts asked(const ResourceRequest& request) const;
  /// The resources that a group under repair still holds.
  [[nodiscard]] Amounts kept(const ResourceRequest& request) const;
  /// The parts of `request` (one worker, or each missing bundle), each with the pools it may use.
  [[nodiscard]] std::vector<BundleRequest> parts(const ResourceRequest& request) const;

  /// False if `request` must run inside its placement group.
  [[nodiscard]] bool may_go_to_nodes(const ResourceRequest& request) const;
  /// Whether a part of `request` may use `pool`, and would fit in `room` and `devices`.
  [[nodiscard]] bool would_fit(const ResourceRequest& request, PoolId pool, const Amounts& room,
                               const Ledger::Devices& devices) const;
  /// Whether a part of `request` may use `pool`, but finds no GPU with room there.
  [[nodiscard]] bool lacks_device(const ResourceRequest& request, PoolId pool) const;
  /// Whether a part of `request` could run in `pool`, were the pool idle.
  [[nodiscard]] bool may_use(const ResourceRequest& request, PoolId pool) const;
  /// Whether a part of `request` fits in one of `pools` now.
  [[nodiscard]] bool fits_in_part(const ResourceRequest& request, const Claimant& claimant,
                                  const std::set<PoolId>& pools) const;
  /// Allocates every part, or none. `only`, if given, lists the pools where a worker might fit.
  [[nodiscard]] std::optional<std::vector<Allocation>> allocate(const ResourceRequest& request,
                                                                const Claimant& claimant,
                                                                const std::set<PoolId>* only);

 private:
  /// Whether a part that may go to `pool` passes `test`.
  template <class Test>
  [[nodiscard]] bool any_part(const ResourceRequest& request, PoolId pool, const Test& test) const;
  /// Up to `most` nodes on which `amounts` fit now, the least loaded first.
  [[nodiscard]] std::vector<PoolId> best_nodes(const Amounts& amounts,
                                               const proto::Placement& placement,
                                               const Claimant& claimant, std::size_t most);
  [[nodiscard]] std::optional<std::vector<Allocation>> allocate(const GroupRecord& group,
                                                                const Claimant& claimant);
  /// The live node whose store has a task's inputs, if `placement` names one.
  [[nodiscard]] std::optional<PoolId> preferred_node(const proto::Placement& placement) const;
  [[nodiscard]] std::vector<PoolId> bundles_for(const ResourceRequest& request) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  const Groups& groups_;
};

}  // namespace tuned::runtime
