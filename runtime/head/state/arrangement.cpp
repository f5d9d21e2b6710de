#include "runtime/head/state/arrangement.hpp"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace tuned::runtime {
namespace {

/// A depth-first search that places the largest bundles first, on the nodes that the strategy
/// prefers. Packing is NP-hard, so it gives up after a bounded number of backtracks.
class Search {
 public:
  Search(Ledger& ledger, std::span<const BundleRequest> bundles, Strategy strategy,
         const Claimant& claimant, std::span<const PoolId> held)
      : ledger_(ledger),
        bundles_(bundles),
        strategy_(strategy),
        claimant_(claimant),
        order_(bundles.size()),
        allocations_(bundles.size()),
        steps_back_left_(max_steps_back + bundles.size() * bundles.front().nodes.size()) {
    for (const PoolId node : held) ++used_[node];
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater{}, [bundles](std::size_t index) {
      const Amounts& amounts = bundles[index].amounts;
      return std::tuple(-std::ssize(bundles[index].nodes), amounts.gpus, amounts.custom.size(),
                        amounts.cpus, amounts.memory_bytes);
    });
  }

  std::optional<std::vector<Allocation>> run() {
    if (!place_from(0)) return std::nullopt;
    return std::move(allocations_);
  }

 private:
  static constexpr std::size_t max_steps_back = 2000;

  [[nodiscard]] int bundles_on(PoolId node) const {
    const auto used = used_.find(node);
    return used == used_.end() ? 0 : used->second;
  }

  [[nodiscard]] std::vector<PoolId> choices(const BundleRequest& bundle) const {
    std::vector<PoolId> nodes;
    for (const PoolId node : bundle.nodes) {
      const bool shared = bundles_on(node) > 0;
      if (strategy_ == Strategy::strict_spread && shared) continue;
      if (strategy_ == Strategy::strict_pack && !shared && !used_.empty()) continue;
      if (ledger_.can_grant(node, bundle.amounts, claimant_)) nodes.push_back(node);
    }
    const int liking = strategy_ == Strategy::pack ? -1 : 1;
    std::ranges::sort(nodes, std::less{}, [&](PoolId node) {
      return std::tuple(liking * bundles_on(node), ledger_.load(node), node);
    });
    return nodes;
  }

  bool place_from(std::size_t position) {
    if (position == order_.size()) return true;
    const std::size_t index = order_[position];
    for (const PoolId node : choices(bundles_[index])) {
      allocations_[index] = {node, ledger_.grant(node, bundles_[index].amounts, claimant_)};
      ++used_[node];
      if (place_from(position + 1)) return true;
      if (--used_[node] == 0) used_.erase(node);
      ledger_.release(allocations_[index].grant);
      if (steps_back_left_ == 0) return false;
      --steps_back_left_;
    }
    return false;
  }

  Ledger& ledger_;
  std::span<const BundleRequest> bundles_;
  Strategy strategy_;
  const Claimant& claimant_;
  std::vector<std::size_t> order_;
  std::vector<Allocation> allocations_;
  std::map<PoolId, int> used_;
  std::size_t steps_back_left_;
};

}  // namespace

std::optional<std::vector<Allocation>> arrange(Ledger& ledger,
                                               std::span<const BundleRequest> bundles,
                                               Strategy strategy, const Claimant& claimant,
                                               std::span<const PoolId> held) {
  if (bundles.empty()) return std::vector<Allocation>{};
  if (strategy == Strategy::pack && bundles.size() > 1) {
    if (auto allocations = Search(ledger, bundles, Strategy::strict_pack, claimant, held).run()) {
      return allocations;
    }
  }
  return Search(ledger, bundles, strategy, claimant, held).run();
}

}  // namespace tuned::runtime
