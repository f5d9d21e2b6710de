// A killed worker runs on for a moment, in which it might take a channel's next value. So whoever
// kills one waits for its exit.
#pragma once

#include <memory>
#include <span>

#include "runtime/client/connection/outcome.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Sends the head a message that kills a worker. The outcome ends once that worker has exited.
[[nodiscard]] std::shared_ptr<detail::Outcome> request_kill(detail::Connection& connection,
                                                            proto::ToHead message);
/// Waits for such outcomes, but only a few seconds, since a frozen node reports no exit. Gives
/// whether all have ended. Without the connection's lock.
bool await_kills(std::span<const std::shared_ptr<detail::Outcome>> kills);

}  // namespace tuned::runtime
