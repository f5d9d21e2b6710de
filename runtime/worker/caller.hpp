// A worker's callers, and their calls.
#pragma once

#include <atomic>
#include <memory>
#include <stop_token>

#include "net/link.hpp"
#include "runtime/proto/worker.pb.h"
#include "runtime/worker/caller_log.hpp"
#include "runtime/worker/cancellations.hpp"

namespace tuned::runtime {

struct Caller {
  explicit Caller(std::shared_ptr<net::Link> its_link) : link(std::move(its_link)) {}

  void answer(const proto::Answer& message);
  /// Serves a CANCEL, on the thread that has the loop. `was_queued` is as in Cancellations.
  void cancel(const proto::Call& request, bool was_queued);

  std::shared_ptr<net::Link> link;
  std::atomic<bool> is_behind = false;  ///< It has stopped reading.
  Cancellations cancellations;
  std::shared_ptr<CallerLog::Entry> log;  ///< Only for a durable actor.
};

struct ReceivedCall {
  std::shared_ptr<Caller> caller;
  proto::Call call{};
  std::shared_ptr<std::stop_source> stop{};  ///< While a method that takes a token is served.
};

}  // namespace tuned::runtime
