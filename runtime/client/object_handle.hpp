#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// Drops what this process keeps of an object that has been freed: a program's copy, or a worker's
/// decoded value. It may run the user's destructors, so it is not for the connection's loop.
void forget_object(detail::Connection& connection, const std::string& id);

}  // namespace tuned::runtime
