#include "runtime/client/groups/demand.hpp"

#include "runtime/client/groups/group_handle.hpp"
#include "runtime/proto/amounts.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {

std::shared_ptr<detail::GroupHandle> group_of(const Placement& placement) {
  if (!placement.group) return nullptr;
  return detail::use(detail::Access::of(*placement.group), "PlacementGroup").shared_from_this();
}

proto::Placement to_proto(const Placement& placement) {
  proto::Placement result;
  result.set_node(placement.node);
  *result.mutable_labels() = to_proto(placement.labels);
  if (const auto group = group_of(placement)) result.set_group(group->id());
  if (placement.bundle) result.set_bundle(*placement.bundle);
  return result;
}

proto::Demand make_demand(std::string scope, const Resources& resources, double default_cpus,
                          const Placement& placement, const ShippedLaunch& launch,
                          std::string label) {
  proto::Demand demand;
  demand.set_scope(std::move(scope));
  *demand.mutable_amounts() = to_proto(to_amounts(resources, default_cpus));
  *demand.mutable_placement() = to_proto(placement);
  *demand.mutable_placement()->mutable_needs() = launch.needs;
  demand.set_launch_id(launch.id);
  demand.set_label(std::move(label));
  return demand;
}

}  // namespace tuned::runtime
