#pragma once

#include <chrono>
#include <thread>

#include "runtime/base/files/disk.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

/// Delays a failure's answer while the disk is full. If this worker filled it, the node is about to
/// kill it and name its user's quota, which an earlier answer would hide.
inline void await_room_on_disk(const proto::WorkerSetup& setup) {
  constexpr int max_pauses = 500;
  constexpr std::chrono::milliseconds pause{10};
  if (setup.identity().user_number() == 0) return;  // The admin may well be the only user.
  for (int pauses = 0; pauses < max_pauses && is_full(setup.scope_folder()); ++pauses) {
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace tuned::runtime
