#include "runtime/head/state/groups.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuned/error.hpp>

namespace tuned::runtime {

std::vector<PoolId> GroupRecord::held_nodes() const {
  std::vector<PoolId> held;
  for (const Bundle& bundle : bundles) {
    if (bundle.pool) held.push_back(bundle.node);
  }
  return held;
}

std::vector<GrantId> GroupRecord::grants() const {
  std::vector<GrantId> held;
  for (const Bundle& bundle : bundles) {
    if (bundle.pool) held.push_back(bundle.grant);
  }
  return held;
}

GroupRecord Groups::describe(const proto::Reserve& reserve, const ScopeRecord& scope,
                             Claimant claimant) const {
  constexpr int max_bundles = 4096;
  check_new_id(reserve.id(), groups_.contains(reserve.id()));
  if (reserve.bundles().empty() || reserve.bundles_size() > max_bundles) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("a placement group needs 1 to {} bundles, but has {}.", max_bundles,
                            reserve.bundles_size()));
  }
  GroupRecord group{.id = reserve.id(),
                    .name = reserve.name(),
                    .scope = scope.id,
                    .user = scope.user,
                    .strategy = static_cast<Strategy>(reserve.strategy()),
                    .first = reserve.first(),
                    .is_of_trial = scope.group == reserve.id(),
                    .claimant = std::move(claimant),
                    .program = scope.program};
  group.first.set_needs_confinement(scope.user != admin_name);
  group.others.set_needs_confinement(scope.user != admin_name);
  *group.others.mutable_needs() = group.first.needs();
  group.claimant.job = scope.job;
  group.claimant.user = scope.user;
  group.claimant.owner = scope.names;
  for (const proto::Amounts& bundle : reserve.bundles()) {
    group.bundles.push_back({.amounts = from_proto(bundle)});
    if (!is_valid(group.bundles.back().amounts)) {
      throw Error(ErrorCode::invalid_argument, "a bundle's resources are out of range.");
    }
  }
  return group;
}

std::vector<BundleRequest> Groups::missing(const GroupRecord& group) const {
  std::vector<BundleRequest> requests;
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (group.bundles[i].pool) continue;
    requests.push_back({group.bundles[i].amounts, nodes_.allowed_by(group.placement_of(i))});
  }
  return requests;
}

bool Groups::fits_when_idle(const GroupRecord& group, std::size_t most_nodes) const {
  Ledger idle;
  std::map<PoolId, PoolId> twins;
  const auto twins_for = [&](const proto::Placement& placement) {
    std::vector<PoolId> nodes = nodes_.allowed_by(placement, most_nodes);
    for (PoolId& node : nodes) {
      const auto [twin, is_new] = twins.try_emplace(node);
      if (is_new) twin->second = idle.add_node(nodes_.at(node).total);
      node = twin->second;
    }
    return nodes;
  };
  const std::vector<PoolId> others = twins_for(group.others);
  std::vector<BundleRequest> requests;
  requests.reserve(group.bundles.size());
  for (const GroupRecord::Bundle& bundle : group.bundles) {
    requests.push_back({bundle.amounts, requests.empty() ? twins_for(group.first) : others});
  }
  return arrange(idle, requests, group.strategy, {}).has_value();
}

std::optional<std::string> Groups::why_never(const GroupRecord& group) const {
  constexpr std::size_t spare_nodes = 2;
  Amounts sum;
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (auto why = nodes_.why_never(group.bundles[i].amounts, group.placement_of(i))) return why;
    sum += group.bundles[i].amounts;
  }
  if (group.bundles.size() == 1) return std::nullopt;

  // Try a few nodes first: they usually suffice, and a ledger of all nodes is costly.
  for (const std::size_t most : {group.bundles.size() + spare_nodes, nodes_.all().size()}) {
    if (fits_when_idle(group, most)) return std::nullopt;
  }
  const std::vector<PoolId> nodes = nodes_.allowed_by(group.others);
  Amounts cluster;
  for (const PoolId node : nodes) cluster += nodes_.at(node).total;
  const char* rule = group.strategy == Strategy::strict_pack     ? " on one node"
                     : group.strategy == Strategy::strict_spread ? ", each on a node of its own"
                                                                 : "";
  const std::string unfit = nodes_.describe_unfit(group.others);
  return fmt::format("its {} bundles ask for {}{}, and the cluster has {} on {} node{}{}{}",
                     group.bundles.size(), runtime::describe(sum, sum), rule,
                     runtime::describe(cluster, sum), nodes.size(), nodes.size() == 1 ? "" : "s",
                     unfit.empty() ? "" : "; ", unfit);
}

void Groups::relax(GroupRecord& group) const {
  if (!group.first.avoided().empty() && why_never(group)) group.first.clear_avoided();
}

void Groups::relax_all() {
  for (auto& [id, group] : groups_) {
    if (group.first.avoided().empty()) continue;
    relax(group);
    outbox_.touch(Entry::group, id);
  }
}

const GroupRecord& Groups::add(GroupRecord group) {
  if (group.serial == 0) group.serial = last_serial_ + 1;
  last_serial_ = std::max(last_serial_, group.serial);
  const std::size_t held = group.grants().size();
  if (held > 0 && held < group.bundles.size()) broken_for_s_[group.id] = 0;
  outbox_.touch(Entry::group, group.id);
  GroupRecord& place = groups_[group.id];
  return place = std::move(group);
}

void Groups::fill(const std::string& id, const std::vector<Allocation>& allocations) {
  GroupRecord& group = groups_.at(id);
  auto allocation = allocations.begin();
  for (GroupRecord::Bundle& bundle : group.bundles) {
    if (bundle.pool) continue;
    bundle.node = allocation->node;
    bundle.grant = (allocation++)->grant;
    bundle.pool = ledger_.open_bundle(bundle.grant);
  }
  broken_for_s_.erase(id);
  outbox_.touch(Entry::group, id);
}

void Groups::remove(const std::string& id) {
  for (const GroupRecord::Bundle& bundle : groups_.at(id).bundles) {
    if (bundle.pool) ledger_.close_bundle(*bundle.pool);
  }
  broken_for_s_.erase(id);
  outbox_.touch(Entry::group, id);
  groups_.erase(id);
}

std::vector<std::string> Groups::lose_node(PoolId node) {
  std::vector<std::string> broken;
  for (auto& [id, group] : groups_) {
    for (std::size_t i = 0; i < group.bundles.size(); ++i) {
      if (!group.bundles[i].pool || group.bundles[i].node != node) continue;
      give_up(id, i);
      if (broken.empty() || broken.back() != id) broken.push_back(id);
    }
  }
  return broken;
}

void Groups::give_up(const std::string& id, std::size_t bundle) {
  ledger_.close_bundle(std::exchange(groups_.at(id).bundles[bundle].pool, {}).value());
  broken_for_s_[id] = 0;
  outbox_.touch(Entry::group, id);
}

void Groups::on_second() {
  for (auto& [id, seconds] : broken_for_s_) ++seconds;
}

std::vector<const GroupRecord*> Groups::broken_for(int seconds) const {
  std::vector<const GroupRecord*> broken;
  for (const auto& [id, age] : broken_for_s_) {
    const GroupRecord& group = groups_.at(id);
    if (age >= seconds && !group.grants().empty()) broken.push_back(&group);
  }
  std::ranges::sort(broken, {}, &GroupRecord::serial);
  return broken;
}

void Groups::restart_waits() {
  for (auto& [id, seconds] : broken_for_s_) seconds = 0;
}

GroupRecord& Groups::of_user(const std::string& id, const std::string& user) {
  GroupRecord* group = find(id);
  if (group == nullptr || group->user != user) {
    throw Error(ErrorCode::not_found, "the placement group has been removed.");
  }
  return *group;
}

void Groups::list(const Viewer& viewer, proto::Reply& reply) const {
  for (const auto& [id, group] : groups_) {
    if (!viewer.sees(group.user)) continue;
    proto::GroupRow& row = *reply.add_groups();
    row.set_id(id);
    row.set_name(group.name);
    row.set_scope(group.scope);
    row.set_user(group.user);
    row.set_ready(group.grants().size() == group.bundles.size());
    if (!row.ready()) continue;
    for (const auto& bundle : group.bundles) row.add_node_ids(nodes_.at(bundle.node).id);
  }
}

}  // namespace tuned::runtime
