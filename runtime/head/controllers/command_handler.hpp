#pragma once

#include "runtime/head/controllers/memory_limiter.hpp"
#include "runtime/head/controllers/node_controller.hpp"

namespace tuned::runtime {

/// Serves the command line's requests: list and stop work, and add and remove users.
class CommandHandler {
 public:
  CommandHandler(HeadState& state, GroupController& groups, ReferenceController& references,
                 Teardown& teardown, NodeController& nodes, MemoryLimiter& memory)
      : state_(state),
        groups_(groups),
        references_(references),
        teardown_(teardown),
        nodes_(nodes),
        memory_(memory) {}

  /// Returns false if `message` is not one of these commands.
  bool on_command(PeerRecord& peer, const proto::ToHead& message);
  void remove_user(const std::string& name, std::optional<Request> request);

 private:
  void stop(const Subject& subject, const PeerRecord& asker, const Request& request);
  void snapshot(const Subject& subject, const Request& request);

  HeadState& state_;
  GroupController& groups_;
  ReferenceController& references_;
  Teardown& teardown_;
  NodeController& nodes_;
  MemoryLimiter& memory_;
};

}  // namespace tuned::runtime
