#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "runtime/head/state/accounts.hpp"
#include "runtime/head/state/peer.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// The kind of work behind a request, as users see it.
enum class Work {
  actor,
  task,
  trial,
  group,
  trials_worker,  ///< A trial's worker inside the trial's group, whose request counts for both.
};

struct ResourceRequest {
  Workload workload;
  Amounts amounts;  ///< A group's are in its record.
  proto::Placement placement;
  Claimant claimant;
  std::string label;
  std::string scope;
  PeerId program{};        ///< Is warned if the request fits nowhere.
  bool may_leave = false;  ///< May run outside its trial's group, if that has no room.
  std::string shape;       ///< Set for a task's lease.

  // Scheduler::enqueue() sets these.
  Work work = Work::actor;
  std::uint64_t arrival = 0;      ///< Lower for those that came earlier.
  std::uint64_t ends_before = 0;  ///< AllocationTracker::ends() at that time.

  [[nodiscard]] bool is_group() const { return workload.kind == Workload::Kind::group; }
  [[nodiscard]] bool may_use_bundle(std::size_t bundle) const {
    return !placement.has_bundle() || std::cmp_equal(placement.bundle(), bundle);
  }
};

}  // namespace tuned::runtime
