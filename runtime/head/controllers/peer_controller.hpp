#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Tracks peers across reconnections, and dismisses those that do not reconnect in time.
class PeerController {
 public:
  PeerController(HeadState& state, Teardown& teardown) : state_(state), teardown_(teardown) {}

  void greet(PeerId link, const proto::Greeting& greeting);
  /// False where no peer was on the link.
  [[nodiscard]] bool on_link_lost(PeerId link);
  void on_second();

 private:
  HeadState& state_;
  Teardown& teardown_;
};

}  // namespace tuned::runtime
