#pragma once

#include <set>
#include <string>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// Copies the objects in a durable actor's state from its node to another, so that they outlive
/// that node as the state does. Readers find them there as they find those of a drained node.
class ObjectBackups {
 public:
  /// Call it for each state before it is saved. Throws where no other node takes an object.
  void cover(detail::Connection& connection, const detail::Holds& handles);

 private:
  std::set<std::string> covered_;
};

}  // namespace tuned::runtime
