// The member of Scheduler that lists pending demand: the requests that new nodes could serve.
#include "runtime/head/scheduler/scheduler.hpp"

namespace tuned::runtime {
namespace {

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
