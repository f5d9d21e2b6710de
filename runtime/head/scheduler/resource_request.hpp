#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "runtime/head/state/accounts.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// What people know a request as.
enum class Work {
  actor,
  task,
  trial,
  group,
  trials_worker,  ///< In the trial's own group, which stands for both.
};

/// A request for resources.
struct ResourceRequest {
  Workload workload;
  Amounts amounts;  ///< A group's are in its record.
  proto::Placement placement;
  Claimant claimant;
  std::string label;
  std::string scope;
  PeerId program{};        ///< Who is warned where it fits nowhere.
  bool may_leave = false;  ///< Its group is only that of its trial, which may have no room for it.
  std::string shape;       ///< Set for a task's lease.

  // Set as it joins the queue.
  Work work = Work::actor;
  std::uint64_t arrival = 0;      ///< Lower for those that came earlier.
  std::uint64_t ends_before = 0;  ///< AllocationTracker::ends() at that time.

  [[nodiscard]] bool is_group() const { return workload.kind == Workload::Kind::group; }
  [[nodiscard]] bool may_use_bundle(std::size_t bundle) const {
    return !placement.has_bundle() || std::cmp_equal(placement.bundle(), bundle);
  }
};

}  // namespace tuned::runtime
