#pragma once

#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// For a process that is ending. Waits until the actors that outlive it have read the calls that it
/// has made, for up to TUNED_EXIT_TIMEOUT, and warns of the rest. Without the connection's lock.
void deliver_calls(detail::Connection& connection);

}  // namespace tuned::runtime
