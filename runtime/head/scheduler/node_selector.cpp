#include "runtime/head/scheduler/node_selector.hpp"
#include "runtime/head/state/look_up.hpp"

#include <algorithm>
#include <tuple>

namespace tuned::runtime {

namespace {

constexpr std::size_t spare_choices = 16;

}  // namespace

ResourceRequest request_of(const GroupRecord& group) {
  ResourceRequest request;
  request.workload = {Workload::Kind::group, group.id};
  request.placement = group.first;
  request.placement.clear_group();
  request.claimant = group.claimant;
  request.label = group.name.empty() ? "a placement group" : group.name;
  request.scope = group.scope;
  request.program = group.program;
  return request;
}

const GroupRecord* NodeSelector::group_of(const ResourceRequest& request) const {
  return look_up(groups_.all(),
                 request.is_group() ? request.workload.id : request.placement.group());
}

std::string NodeSelector::likeness(const ResourceRequest& request) const {
  std::string text;
  const auto add = [&text](const std::string& part) {
    text.append(std::to_string(part.size())).append(":").append(part);
  };
  const Claimant& claimant = request.claimant;
  add(claimant.owner);
  add(std::to_string(static_cast<int>(request.work)));
  add(std::to_string(claimant.depth));
  add(request.shape);
  add(request.placement.SerializeAsString());
  add(request.may_leave ? "may leave" : "");
  for (const std::string& actor : claimant.serves) {
    // An actor that someone waits for may borrow where others like it may not.
    if (actor != claimant.actor || ledger_.is_awaited(actor)) add(actor);
  }
  add(to_proto(request.amounts).SerializeAsString());
  if (!request.is_group()) return text;
  const GroupRecord& group = *group_of(request);
  add(std::to_string(static_cast<int>(group.strategy)));
  if (!group.held_nodes().empty()) add(group.id);
  for (const auto& bundle : group.bundles) add(to_proto(bundle.amounts).SerializeAsString());
  return text;
}

std::optional<std::string> NodeSelector::why_never(const ResourceRequest& request) const {
  const GroupRecord* group = group_of(request);
  if (request.is_group()) return groups_.why_never(*group);
  if (group == nullptr || request.may_leave)
    return nodes_.why_never(request.amounts, request.placement);
  if (!bundles_for(request).empty()) return std::nullopt;
  if (auto why = nodes_.why_never({}, request.placement)) return why;
  // If the group itself cannot be placed, the group's own request reports that.
  for (std::size_t i = 0; i < group->bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group->bundles[i];
    if (!request.may_use_bundle(i)) continue;
    if (!bundle.pool || nodes_.allows_in_bundle(request.placement, bundle.node))
      return std::nullopt;
  }
  const std::string unfit = nodes_.describe_unfit(request.placement);
  return "its group has no bundle on a node that it may use" + (unfit.empty() ? "" : "; " + unfit);
}

Amounts NodeSelector::asked(const ResourceRequest& request) const {
  Amounts sum = request.amounts;
  if (!request.is_group()) return sum;
  for (const GroupRecord::Bundle& bundle : group_of(request)->bundles) {
    if (!bundle.pool) sum += bundle.amounts;
  }
  return sum;
}

Amounts NodeSelector::kept(const ResourceRequest& request) const {
  Amounts sum;
  if (!request.is_group()) return sum;
  for (const GroupRecord::Bundle& bundle : group_of(request)->bundles) {
    if (bundle.pool) sum += bundle.amounts;
  }
  return sum;
}

std::vector<PoolId> NodeSelector::bundles_for(const ResourceRequest& request) const {
  std::vector<PoolId> pools;
  const GroupRecord* group = group_of(request);
  for (std::size_t i = 0; group != nullptr && i < group->bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group->bundles[i];
    if (bundle.pool && request.may_use_bundle(i) && could_hold(bundle.amounts, request.amounts) &&
        nodes_.allows_in_bundle(request.placement, bundle.node)) {
      pools.push_back(*bundle.pool);
    }
  }
  return pools;
}

bool NodeSelector::may_go_to_nodes(const ResourceRequest& request) const {
  if (group_of(request) == nullptr) return true;
  return request.may_leave && std::ranges::none_of(bundles_for(request), [&](PoolId bundle) {
           return ledger_.could_borrow(bundle, request.amounts);
         });
}

std::vector<BundleRequest> NodeSelector::parts(const ResourceRequest& request) const {
  if (request.is_group()) return groups_.missing(*group_of(request));
  std::vector<BundleRequest> parts(1);
  parts.front().amounts = request.amounts;
  parts.front().nodes =
      may_go_to_nodes(request) ? nodes_.allowed_by(request.placement) : bundles_for(request);
  return parts;
}

template <class Test>
bool NodeSelector::any_part(const ResourceRequest& request, PoolId pool, const Test& test) const {
  const auto suits = [&](const Amounts& amounts, const proto::Placement& placement) {
    return could_hold(nodes_.at(pool).total, amounts) && nodes_.allows(placement, pool) &&
           test(amounts);
  };
  if (!request.is_group()) {
    if (ledger_.is_node(pool))
      return may_go_to_nodes(request) && suits(request.amounts, request.placement);
    const std::vector<PoolId> bundles = bundles_for(request);
    return std::ranges::find(bundles, pool) != bundles.end() && test(request.amounts);
  }
  const GroupRecord& group = *group_of(request);
  for (std::size_t i = 0; ledger_.is_node(pool) && i < group.bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group.bundles[i];
    if (!bundle.pool && suits(bundle.amounts, group.placement_of(i))) return true;
  }
  return false;
}

bool NodeSelector::would_fit(const ResourceRequest& request, PoolId pool, const Amounts& room,
                             const Ledger::Devices& devices) const {
  return any_part(request, pool, [&](const Amounts& part) {
    return could_hold(room, part) && Ledger::has_room(devices, {part.gpus});
  });
}

bool NodeSelector::lacks_device(const ResourceRequest& request, PoolId pool) const {
  return any_part(request, pool, [&](const Amounts& part) {
    return !Ledger::has_room(ledger_.free_devices(pool), {part.gpus});
  });
}

bool NodeSelector::may_use(const ResourceRequest& request, PoolId pool) const {
  return any_part(request, pool, [](const Amounts& /*part*/) { return true; });
}

bool NodeSelector::fits_in_part(const ResourceRequest& request, const Claimant& claimant,
                                const std::set<PoolId>& pools) const {
  return std::ranges::any_of(pools, [&](PoolId pool) {
    return any_part(request, pool,
                    [&](const Amounts& part) { return ledger_.can_grant(pool, part, claimant); });
  });
}

std::vector<PoolId> NodeSelector::best_nodes(const Amounts& amounts,
                                             const proto::Placement& placement,
                                             const Claimant& claimant, std::size_t most) {
  if (!placement.node().empty()) return nodes_.allowed_by(placement);
  return ledger_.least_loaded(
      amounts, claimant, [&](PoolId node) { return nodes_.allows(placement, node); }, most);
}

std::optional<PoolId> NodeSelector::preferred_node(const proto::Placement& placement) const {
  if (placement.near().empty()) return std::nullopt;
  for (const auto& [pool, node] : nodes_.all()) {
    const bool is_named =
        node.store.public_key() == placement.near() || node.name == placement.near();
    if (node.alive && is_named) return pool;
  }
  return std::nullopt;
}

std::optional<std::vector<Allocation>> NodeSelector::allocate(const GroupRecord& group,
                                                              const Claimant& claimant) {
  const std::vector<PoolId> held = group.held_nodes();
  const bool is_single = group.bundles.size() == 1;
  const std::size_t most = is_single ? 1 : group.bundles.size() + spare_choices;
  if (held.empty() && (is_single || nodes_.all().size() > most)) {
    // The search prefers the least loaded nodes, so on a large cluster it seldom needs the others.
    std::vector<BundleRequest> parts;
    for (std::size_t i = 0; i < group.bundles.size(); ++i) {
      const Amounts& amounts = group.bundles[i].amounts;
      parts.push_back({amounts, best_nodes(amounts, group.placement_of(i), claimant, most)});
      if (parts.back().nodes.empty()) return std::nullopt;
    }
    const Strategy strategy =
        group.strategy == Strategy::pack ? Strategy::strict_pack : group.strategy;
    auto allocations = arrange(ledger_, parts, strategy, claimant);
    if (allocations || is_single) return allocations;
  }
  return arrange(ledger_, groups_.missing(group), group.strategy, claimant, held);
}

std::optional<std::vector<Allocation>> NodeSelector::allocate(const ResourceRequest& request,
                                                              const Claimant& claimant,
                                                              const std::set<PoolId>* only) {
  if (request.is_group()) return allocate(*group_of(request), claimant);
  const bool is_channel = request.placement.is_channel();
  const std::optional<PoolId> near = preferred_node(request.placement);
  const auto rank = [&](PoolId pool) {
    // The workers of the head's own node end with it, and a channel's values should outlast that.
    const bool is_avoided = is_channel && nodes_.at(ledger_.node_of(pool)).is_home;
    return std::tuple(is_avoided, near && ledger_.node_of(pool) != *near, ledger_.load(pool));
  };
  std::optional<PoolId> best;
  const auto consider = [&](PoolId pool) {
    if (!ledger_.can_grant(pool, request.amounts, claimant)) return;
    if (!best || rank(pool) < rank(*best)) best = pool;
  };
  std::ranges::for_each(bundles_for(request), consider);
  if (!best && near && !is_channel && may_go_to_nodes(request) &&
      nodes_.allows(request.placement, *near)) {
    consider(*near);
  }
  if (!best && may_go_to_nodes(request)) {
    if (is_channel) {
      std::ranges::for_each(nodes_.allowed_by(request.placement), consider);
    } else if (only == nullptr || only->size() > spare_choices) {
      std::ranges::for_each(best_nodes(request.amounts, request.placement, claimant, 1), consider);
    } else {
      for (const PoolId pool : *only) {
        if (ledger_.is_node(pool) && nodes_.allows(request.placement, pool)) consider(pool);
      }
    }
  }
  if (!best) return std::nullopt;
  return std::vector{
      Allocation{ledger_.node_of(*best), ledger_.grant(*best, request.amounts, claimant)}};
}

}  // namespace tuned::runtime
