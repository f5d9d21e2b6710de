#pragma once

#include "runtime/head/controllers/head_state.hpp"

namespace tuned::runtime {

/// Makes and removes placement groups, and repairs those that have lost a node.
class GroupController {
 public:
  explicit GroupController(HeadState& state) : state_(state) {}

  void reserve(PeerRecord& peer, const proto::Reserve& reserve);
  /// Ends the group's members too.
  void remove(const std::string& id);
  void on_action(const std::string& group, const GroupLife::Action& action);
  void repair_broken();

 private:
  void displace(const std::string& id);

  HeadState& state_;
};

}  // namespace tuned::runtime
