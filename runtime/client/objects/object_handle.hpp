#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::proto {
class LostObject;
}

namespace tuned::runtime {

/// Drops what this process keeps of an object that has been freed: a program's copy, or a worker's
/// decoded value. It may run the user's destructors, so it is not for the connection's loop.
void forget_object(detail::Connection& connection, const std::string& id);

/// Puts an object again if its store is gone, and tells the head where it is. It may wait.
void find_object(detail::Connection& connection, const proto::LostObject& lost);

}  // namespace tuned::runtime
