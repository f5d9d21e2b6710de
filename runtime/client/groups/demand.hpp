#pragma once

#include <memory>
#include <string>
#include <tuned/placement.hpp>

#include "runtime/client/connection/launches.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

[[nodiscard]] proto::Placement to_proto(const Placement& placement);
/// Null where it names no group.
[[nodiscard]] std::shared_ptr<detail::GroupHandle> group_of(const Placement& placement);

/// Without the launch's bytes, which are large. Throws where the resources make no sense.
[[nodiscard]] proto::Demand make_demand(std::string scope, const Resources& resources,
                                        double default_cpus, const Placement& placement,
                                        const ShippedLaunch& launch, std::string label);

}  // namespace tuned::runtime
