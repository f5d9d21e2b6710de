#pragma once

#include <optional>
#include <span>
#include <tuned/placement.hpp>
#include <vector>

#include "runtime/head/state/ledger.hpp"

namespace tuned::runtime {

struct Allocation {
  PoolId node{};
  GrantId grant{};
};

struct BundleRequest {
  Amounts amounts;
  std::vector<PoolId> nodes;  ///< The nodes that it may go to.
};

/// Grants all of `bundles`, in their order, or none. `held` names the node of each bundle that the
/// group has already.
[[nodiscard]] std::optional<std::vector<Allocation>> arrange(Ledger& ledger,
                                                             std::span<const BundleRequest> bundles,
                                                             Strategy strategy,
                                                             const Claimant& claimant,
                                                             std::span<const PoolId> held = {});

}  // namespace tuned::runtime
