#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/scheduler/resource_request.hpp"
#include "runtime/head/state/groups.hpp"

namespace tuned::runtime {

[[nodiscard]] ResourceRequest request_of(const GroupRecord& group);

/// Knows where a request may go, be it for one worker or for a group's bundles.
class NodeSelector {
 public:
  NodeSelector(Ledger& ledger, const Nodes& nodes, const Groups& groups)
      : ledger_(ledger), nodes_(nodes), groups_(groups) {}

  /// The group that it is, or else the one that it is in. Null where there is none.
  [[nodiscard]] const GroupRecord* group_of(const ResourceRequest& request) const;
  /// Equal for requests that fit in the same places.
  [[nodiscard]] std::string likeness(const ResourceRequest& request) const;
  [[nodiscard]] std::optional<std::string> why_never(const ResourceRequest& request) const;
  /// What it lacks, added up.
  [[nodiscard]] Amounts asked(const ResourceRequest& request) const;
  /// What a group that is being repaired still has.
  [[nodiscard]] Amounts kept(const ResourceRequest& request) const;
  /// Each part that it lacks, with the pools that it may go to.
  [[nodiscard]] std::vector<BundleRequest> parts(const ResourceRequest& request) const;

  /// False where it is bound to its placement group.
  [[nodiscard]] bool may_go_to_nodes(const ResourceRequest& request) const;
  /// Whether a part of it may go to `pool`, and would fit if that had `room` and `devices`.
  [[nodiscard]] bool would_fit(const ResourceRequest& request, PoolId pool, const Amounts& room,
                               const Ledger::Devices& devices) const;
  /// Whether a part of it may go to `pool`, and finds no room on the GPUs there.
  [[nodiscard]] bool lacks_device(const ResourceRequest& request, PoolId pool) const;
  /// Whether a part of it may go to `pool`, once that is idle.
  [[nodiscard]] bool may_use(const ResourceRequest& request, PoolId pool) const;
  /// Whether a part of it fits in one of `pools` now.
  [[nodiscard]] bool fits_in_part(const ResourceRequest& request, const Claimant& claimant,
                                  const std::set<PoolId>& pools) const;
  /// Grants every part, or none. Unless null, `only` has all pools where a worker might fit.
  [[nodiscard]] std::optional<std::vector<Allocation>> take(const ResourceRequest& request,
                                                            const Claimant& claimant,
                                                            const std::set<PoolId>* only);

 private:
  /// Whether a part that may go to `pool` passes `test`.
  template <class Test>
  [[nodiscard]] bool any_part(const ResourceRequest& request, PoolId pool, const Test& test) const;
  /// The best nodes on which it fits now, up to `most`.
  [[nodiscard]] std::vector<PoolId> best_nodes(const Amounts& amounts,
                                               const proto::Placement& placement,
                                               const Claimant& claimant, std::size_t most);
  [[nodiscard]] std::optional<std::vector<Allocation>> take(const GroupRecord& group,
                                                            const Claimant& claimant);
  [[nodiscard]] std::vector<PoolId> bundles_for(const ResourceRequest& request) const;

  Ledger& ledger_;
  const Nodes& nodes_;
  const Groups& groups_;
};

}  // namespace tuned::runtime
