// The members of Scheduler that check a request before it joins the queue.
#include <fmt/core.h>

#include "runtime/head/scheduler/scheduler.hpp"

namespace tuned::runtime {
namespace {

// Stops work that starts itself without end, such as a static initializer that submits a task.
constexpr int max_depth = 100;

void refuse(const std::string& label, const std::optional<std::string>& why) {
  if (!why) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("{} can never be placed on this machine: {}.", label, *why));
}

bool fits_bundle(const ResourceRequest& request, const GroupRecord& group) {
  for (std::size_t i = 0; i < group.bundles.size(); ++i) {
    if (request.may_use_bundle(i) && could_hold(group.bundles[i].amounts, request.amounts))
      return true;
  }
  return false;
}

}  // namespace

ResourceRequest Scheduler::vet(Workload workload, const proto::Demand& demand,
                               const ScopeRecord& scope, Claimant claimant) {
  const auto refusal = [&demand](ErrorCode code, const std::string& why) {
    return Error(code, fmt::format("{} cannot start: {}.", demand.label(), why));
  };
  if (claimant.depth > max_depth) {
    throw refusal(ErrorCode::limit_exceeded, fmt::format("work is nested {} deep", max_depth));
  }
  claimant.job = scope.job;
  claimant.user = scope.user;
  claimant.owner = scope.names;
  if (workload.kind == Workload::Kind::actor) claimant.serves.insert(claimant.actor = workload.id);
  const proto::Placement& asked = demand.placement();
  ResourceRequest request{.workload = std::move(workload),
                          .amounts = from_proto(demand.amounts()),
                          .placement = asked,
                          .claimant = std::move(claimant),
                          .label = demand.label(),
                          .scope = scope.id,
                          .program = scope.program};
  request.placement.set_needs_confinement(scope.user != admin_name);
  if (!is_valid(request.amounts)) {
    throw refusal(ErrorCode::invalid_argument, "its resources are out of range");
  }
  if (asked.group().empty() && groups_.find(scope.group) != nullptr) {
    request.placement.set_group(scope.group);
    request.may_leave = !asked.has_bundle();
  }
  if (!request.placement.group().empty()) {
    const GroupRecord& group = groups_.of_user(request.placement.group(), scope.user);
    if (asked.bundle() < 0 || asked.bundle() >= std::ssize(group.bundles)) {
      throw refusal(ErrorCode::invalid_argument,
                    fmt::format("it asks for bundle {}, and its group has bundles 0 to {}",
                                asked.bundle(), group.bundles.size() - 1));
    }
    if (!request.may_leave && !fits_bundle(request, group)) {
      throw refusal(ErrorCode::invalid_argument,
                    fmt::format("it asks for {}, which no bundle that it may use holds",
                                describe(request.amounts, request.amounts)));
    }
  } else if (asked.has_bundle()) {
    throw refusal(ErrorCode::invalid_argument, "placement.bundle needs placement.group");
  }
  if (!may_grow_) refuse(request.label, node_selector_.why_never(request));
  return request;
}

void Scheduler::vet(const GroupRecord& group) {
  if (!may_grow_) refuse(request_of(group).label, groups_.why_never(group));
}

}  // namespace tuned::runtime
