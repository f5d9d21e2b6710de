#include "runtime/head/scheduler/seating.hpp"

#include <algorithm>

namespace tuned::runtime {

namespace {

constexpr std::size_t spare_choices = 16;

}  // namespace

Want want_of(const GroupRecord& group) {
  Want want;
  want.tenant = {Tenant::Kind::group, group.id};
  want.placement = group.first;
  want.placement.clear_group();
  want.claimant = group.claimant;
  want.label = group.name.empty() ? "a placement group" : group.name;
  want.scope = group.scope;
  want.program = group.program;
  return want;
}

const GroupRecord* Seating::group_of(const Want& want) const {
  const auto group = groups_.all().find(want.is_group() ? want.tenant.id : want.placement.group());
  return group == groups_.all().end() ? nullptr : &group->second;
}

std::string Seating::likeness(const Want& want) const {
  std::string text;
  const auto add = [&text](const std::string& part) {
    text.append(std::to_string(part.size())).append(":").append(part);
  };
  const Claimant& claimant = want.claimant;
  add(claimant.owner);
  add(std::to_string(static_cast<int>(want.work)));
  add(std::to_string(claimant.depth));
  add(want.shape);
  add(want.placement.SerializeAsString());
  add(want.may_leave ? "may leave" : "");
  for (const std::string& actor : claimant.serves) {
    // An actor that someone waits for may borrow where others like it may not.
    if (actor != claimant.actor || ledger_.is_awaited(actor)) add(actor);
  }
  add(to_proto(want.amounts).SerializeAsString());
  if (!want.is_group()) return text;
  const GroupRecord& group = *group_of(want);
  add(std::to_string(static_cast<int>(group.strategy)));
  if (!group.held_nodes().empty()) add(group.id);
  for (const auto& bundle : group.bundles) add(to_proto(bundle.amounts).SerializeAsString());
  return text;
}

std::optional<std::string> Seating::why_never(const Want& want) const {
  const GroupRecord* group = group_of(want);
  if (want.is_group()) return groups_.why_never(*group);
  if (group == nullptr || want.may_leave) return nodes_.why_never(want.amounts, want.placement);
  if (!bundles_for(want).empty()) return std::nullopt;
  if (auto why = nodes_.why_never({}, want.placement)) return why;
  // Whether its group can be placed is a question for the group's own place in the queue.
  for (std::size_t i = 0; i < group->bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group->bundles[i];
    if (!want.may_use_bundle(i)) continue;
    if (!bundle.pool || nodes_.allows_in_bundle(want.placement, bundle.node)) return std::nullopt;
  }
  const std::string unfit = nodes_.describe_unfit(want.placement);
  return "its group has no bundle on a node that it may use" + (unfit.empty() ? "" : "; " + unfit);
}

Amounts Seating::asked(const Want& want) const {
  Amounts sum = want.amounts;
  if (!want.is_group()) return sum;
  for (const GroupRecord::Bundle& bundle : group_of(want)->bundles) {
    if (!bundle.pool) sum += bundle.amounts;
  }
  return sum;
}

Amounts Seating::kept(const Want& want) const {
  Amounts sum;
  if (!want.is_group()) return sum;
  for (const GroupRecord::Bundle& bundle : group_of(want)->bundles) {
    if (bundle.pool) sum += bundle.amounts;
  }
  return sum;
}

std::vector<PoolId> Seating::bundles_for(const Want& want) const {
  std::vector<PoolId> pools;
  const GroupRecord* group = group_of(want);
  for (std::size_t i = 0; group != nullptr && i < group->bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group->bundles[i];
    if (bundle.pool && want.may_use_bundle(i) && could_hold(bundle.amounts, want.amounts) &&
        nodes_.allows_in_bundle(want.placement, bundle.node)) {
      pools.push_back(*bundle.pool);
    }
  }
  return pools;
}

bool Seating::may_go_to_nodes(const Want& want) const {
  if (group_of(want) == nullptr) return true;
  return want.may_leave && std::ranges::none_of(bundles_for(want), [&](PoolId bundle) {
           return ledger_.could_borrow(bundle, want.amounts);
         });
}

std::vector<BundleRequest> Seating::parts(const Want& want) const {
  if (want.is_group()) return groups_.missing(*group_of(want));
  std::vector<BundleRequest> parts(1);
  parts.front().amounts = want.amounts;
  parts.front().nodes =
      may_go_to_nodes(want) ? nodes_.allowed_by(want.placement) : bundles_for(want);
  return parts;
}

template <class Test>
bool Seating::any_part(const Want& want, PoolId pool, const Test& test) const {
  const auto suits = [&](const Amounts& amounts, const proto::Placement& placement) {
    return could_hold(nodes_.at(pool).total, amounts) && nodes_.allows(placement, pool) &&
           test(amounts);
  };
  if (!want.is_group()) {
    if (ledger_.is_node(pool)) return may_go_to_nodes(want) && suits(want.amounts, want.placement);
    const std::vector<PoolId> bundles = bundles_for(want);
    return std::ranges::find(bundles, pool) != bundles.end() && test(want.amounts);
  }
  const GroupRecord& group = *group_of(want);
  for (std::size_t i = 0; ledger_.is_node(pool) && i < group.bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group.bundles[i];
    if (!bundle.pool && suits(bundle.amounts, group.placement_of(i))) return true;
  }
  return false;
}

bool Seating::would_fit(const Want& want, PoolId pool, const Amounts& room,
                        const Ledger::Devices& devices) const {
  return any_part(want, pool, [&](const Amounts& part) {
    return could_hold(room, part) && Ledger::has_room(devices, {part.gpus});
  });
}

bool Seating::lacks_device(const Want& want, PoolId pool) const {
  return any_part(want, pool, [&](const Amounts& part) {
    return !Ledger::has_room(ledger_.free_devices(pool), {part.gpus});
  });
}

bool Seating::may_use(const Want& want, PoolId pool) const {
  return any_part(want, pool, [](const Amounts& /*part*/) { return true; });
}

bool Seating::fits_in_part(const Want& want, const Claimant& claimant,
                           const std::set<PoolId>& pools) const {
  return std::ranges::any_of(pools, [&](PoolId pool) {
    return any_part(want, pool,
                    [&](const Amounts& part) { return ledger_.can_grant(pool, part, claimant); });
  });
}

std::vector<PoolId> Seating::best_nodes(const Amounts& amounts, const proto::Placement& placement,
                                        const Claimant& claimant, std::size_t most) {
  if (!placement.node().empty()) return nodes_.allowed_by(placement);
  return ledger_.least_loaded(
      amounts, claimant, [&](PoolId node) { return nodes_.allows(placement, node); }, most);
}

std::optional<std::vector<Seat>> Seating::take(const GroupRecord& group, const Claimant& claimant) {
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
    auto seats = arrange(ledger_, parts, strategy, claimant);
    if (seats || is_single) return seats;
  }
  return arrange(ledger_, groups_.missing(group), group.strategy, claimant, held);
}

std::optional<std::vector<Seat>> Seating::take(const Want& want, const Claimant& claimant,
                                               const std::set<PoolId>* only) {
  if (want.is_group()) return take(*group_of(want), claimant);
  std::optional<PoolId> best;
  const auto consider = [&](PoolId pool) {
    if (!ledger_.can_grant(pool, want.amounts, claimant)) return;
    if (!best || ledger_.load(pool) < ledger_.load(*best)) best = pool;
  };
  std::ranges::for_each(bundles_for(want), consider);
  if (!best && may_go_to_nodes(want)) {
    if (only == nullptr || only->size() > spare_choices) {
      std::ranges::for_each(best_nodes(want.amounts, want.placement, claimant, 1), consider);
    } else {
      for (const PoolId pool : *only) {
        if (ledger_.is_node(pool) && nodes_.allows(want.placement, pool)) consider(pool);
      }
    }
  }
  if (!best) return std::nullopt;
  return std::vector{Seat{ledger_.node_of(*best), ledger_.grant(*best, want.amounts, claimant)}};
}

}  // namespace tuned::runtime
