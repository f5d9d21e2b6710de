// The members of Scheduler that report on waiting requests: why they wait, and what new nodes
// could serve.
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "runtime/head/scheduler/scheduler.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {
namespace {

const char* word_for(Work work) {
  constexpr std::array words{"actor", "task", "trial", "group", "trial"};
  return words.at(static_cast<std::size_t>(work));
}

bool is_asked_about(const ResourceRequest& request, const std::string& start,
                    const Scopes& scopes) {
  if (request.workload.id.starts_with(start) || request.placement.group().starts_with(start))
    return true;
  for (const ScopeRecord* scope = look_up(scopes.all(), request.scope); scope != nullptr;
       scope = look_up(scopes.all(), scope->parent)) {
    if (scope->id.starts_with(start)) return true;
  }
  return false;
}

std::string list(const std::set<std::string>& names) {
  return list_names({names.begin(), names.end()});
}

bool share_a_resource(const Amounts& one, const Amounts& other) { return is_short({}, one, other); }

/// Adds one part to `demand`. Returns false if it is tied to a named node, so no new node can help.
bool add_part(proto::PendingDemand& demand, const Amounts& amounts,
              const proto::Placement& placement) {
  proto::PendingDemand::Part& part = *demand.add_parts();
  *part.mutable_amounts() = to_proto(amounts);
  *part.mutable_labels() = placement.labels();
  return placement.node().empty();
}

bool add_parts(proto::PendingDemand& demand, const GroupRecord& group) {
  demand.set_apart(group.strategy == Strategy::strict_spread);
  if (group.strategy == Strategy::strict_pack) {
    Amounts sum;
    for (const GroupRecord::Bundle& bundle : group.bundles) sum += bundle.amounts;
    return add_part(demand, sum, group.first);
  }
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    const GroupRecord::Bundle& bundle = group.bundles[i];
    if (!bundle.pool && !add_part(demand, bundle.amounts, group.placement_of(i))) return false;
  }
  return true;
}

}  // namespace

std::string Scheduler::reason_for(const RequestQueue& queue, const std::set<PoolId>& pools) const {
  const ResourceRequest& request = queue.first();
  if (queue.why_never) return "no node could hold it: " + *queue.why_never;
  const GroupRecord* group = node_selector_.group_of(request);
  if (!request.is_group() && group != nullptr && pools.empty()) {
    return fmt::format("it waits for its placement group {}",
                       group->name.empty() ? group->id.substr(0, 8) : group->name);
  }
  const Amounts asked = node_selector_.asked(request);
  const std::size_t parts =
      request.is_group() ? group->bundles.size() - group->held_nodes().size() : 1;
  const bool is_in_group = !pools.empty() && !ledger_.is_node(*pools.begin());
  std::string text = fmt::format(
      "resources are busy{}: it needs {}{}", is_in_group ? " in its placement group" : "",
      describe(asked, asked), parts > 1 ? fmt::format(" in {} bundles at once", parts) : "");
  if (request.is_group() && parts < group->bundles.size())
    text.insert(0, "it has lost a node, and ");

  const Shares::Rank own = rank(queue);
  std::set<std::string> held_back_for;
  std::set<std::string> users_ahead;
  for (const auto& [id, other] : wait_queue_.queues()) {
    const ResourceRequest& theirs = other.first();
    if (&other == &queue || other.why_never ||
        !share_a_resource(asked, node_selector_.asked(theirs)))
      continue;
    if (const Reservations::Reservation* reservation = reservations_.find(other)) {
      if (std::ranges::any_of(reservation->amounts,
                              [&](const auto& part) { return pools.contains(part.first); })) {
        held_back_for.insert(theirs.claimant.user);
      }
    } else if (theirs.claimant.owner != request.claimant.owner && rank(other) < own &&
               std::ranges::any_of(
                   pools, [&](PoolId pool) { return node_selector_.may_use(theirs, pool); })) {
      users_ahead.insert(theirs.claimant.user);
    }
  }
  const bool has_owner_ahead = users_ahead.erase(request.claimant.user) > 0;
  if (const Reservations::Reservation* reservation = reservations_.find(queue)) {
    std::set<std::string> names;
    for (const auto& [pool, amounts] : reservation->amounts)
      names.insert(nodes_.at(ledger_.node_of(pool)).name);
    text += fmt::format("; what comes free on {} is kept for it", list(names));
  } else if (!held_back_for.empty()) {
    text += fmt::format("; what comes free is held back for a larger request of {}",
                        list(held_back_for));
  } else if (!users_ahead.empty()) {
    text += fmt::format("; by fair share it is the turn of {}", list(users_ahead));
  } else if (has_owner_ahead) {
    text +=
        fmt::format("; by fair share it is the turn of other work of {}", request.claimant.user);
  }
  if (const std::string unfit = nodes_.describe_unfit(request.placement); !unfit.empty())
    text += "; " + unfit;
  return text;
}

void Scheduler::add_holders(const ResourceRequest& request, const std::set<PoolId>& pools,
                            const Viewer& viewer, const Scopes& scopes, proto::WaitRow& row) const {
  struct Sum {
    Amounts amounts;
    std::set<std::string> nodes;
  };
  const Amounts asked = node_selector_.asked(request);
  std::map<std::pair<std::string, std::string>, Sum> sums;  // By user, and by owner if visible.
  for (const PoolId pool : pools) {
    for (const GrantId id : allocation_tracker_.in(pool)) {
      const AllocationTracker::Holder& holder = *allocation_tracker_.find(id);
      const Amounts taken = ledger_.taken_by(id);
      if (holder.workload == request.workload || !share_a_resource(asked, taken)) continue;
      const bool is_seen = viewer.sees(holder.claimant.user);
      Sum& sum = sums[{holder.claimant.user, is_seen ? holder.claimant.owner : ""}];
      sum.amounts += taken;
      if (is_seen) sum.nodes.insert(nodes_.at(ledger_.node_of(pool)).name);
    }
  }
  for (const auto& [who, sum] : sums) {
    proto::Holder& holder = *row.add_holders();
    holder.set_user(who.first);
    holder.set_id(who.second);
    if (const auto* owner = look_up(scopes.all(), who.second))
      holder.set_label(owner->about.name());
    *holder.mutable_amounts() = to_proto(sum.amounts);
    holder.mutable_nodes()->Assign(sum.nodes.begin(), sum.nodes.end());
  }
  auto& holders = *row.mutable_holders();
  std::stable_sort(holders.pointer_begin(), holders.pointer_end(),
                   [this](const auto* one, const auto* other) {
                     return shares_.size_of(from_proto(one->amounts())) >
                            shares_.size_of(from_proto(other->amounts()));
                   });
}

void Scheduler::explain(const std::string& start, const Viewer& viewer, const Scopes& scopes,
                        proto::Reply& reply) const {
  for (const auto& [id, queue] : wait_queue_.queues()) {
    const ResourceRequest& first = queue.first();
    if (!viewer.sees(first.claimant.user) || first.work == Work::trials_worker) continue;
    const int rows_before = reply.waits_size();
    for (const auto& [arrival, request] : queue.requests) {
      if (!is_asked_about(request, start, scopes)) continue;
      proto::WaitRow& row = *reply.add_waits();
      row.set_id(request.work == Work::trial || request.work == Work::task ? request.scope
                                                                           : request.workload.id);
      row.set_kind(word_for(request.work));
      row.set_label(request.label);
      row.set_user(request.claimant.user);
      row.set_owner(request.claimant.owner);
      *row.mutable_asks() = to_proto(node_selector_.asked(request));
      if (request.work == Work::task) break;  // One row for a caller's several leases.
    }
    if (reply.waits_size() == rows_before) continue;

    std::set<PoolId> pools;
    for (const BundleRequest& part : node_selector_.parts(first))
      pools.insert(part.nodes.begin(), part.nodes.end());
    std::erase_if(pools, [&](PoolId pool) { return !node_selector_.may_use(first, pool); });
    proto::WaitRow& row = *reply.mutable_waits(rows_before);
    row.set_reason(reason_for(queue, pools));
    if (!queue.why_never) add_holders(first, pools, viewer, scopes, row);
  }
}

void Scheduler::list_pending_demand(proto::Reply& reply) const {
  for (const auto& [id, queue] : wait_queue_.queues()) {
    const ResourceRequest& request = queue.first();
    proto::PendingDemand demand;
    const bool is_open = request.is_group()
                             ? add_parts(demand, *node_selector_.group_of(request))
                             : node_selector_.may_go_to_nodes(request) &&
                                   add_part(demand, request.amounts, request.placement);
    if (!is_open) continue;
    demand.set_count(static_cast<std::uint32_t>(queue.requests.size()));
    demand.set_has_more(request.work == Work::trial || request.work == Work::task);
    *reply.add_pending_demand() = std::move(demand);
  }
}

}  // namespace tuned::runtime
