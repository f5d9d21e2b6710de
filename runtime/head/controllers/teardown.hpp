#pragma once

#include <list>

#include "runtime/head/controllers/reference_controller.hpp"

namespace tuned::runtime {

/// Ends a peer, a node, a worker or a scope, and all that depends on it.
class Teardown {
 public:
  Teardown(HeadState& state, GroupController& groups, ReferenceController& references)
      : state_(state), groups_(groups), references_(references) {}

  /// Why work is ended, as a phrase that follows its name.
  struct Cause {
    std::string why = "was ended with its owner";
    ErrorCode code = ErrorCode::unavailable;
  };

  /// Tells the peer why, and ends its link.
  void dismiss(PeerId peer, const Error& error);
  void lose_peer(PeerId peer);
  void lose_node(PoolId node);
  void on_worker_exit(const std::string& id, proto::Ending ending, bool was_started = true);
  void close_scope(const std::string& id, std::optional<Request> request, const Cause& cause);
  void close_scope(const std::string& id) { close_scope(id, {}, Cause{}); }
  /// Replies once `worker` has exited, or at once where there is no such worker.
  void reply_after_exit(const std::string& worker, const Request& request);
  /// Finishes closing the scopes whose workers have exited: drops their files, and replies.
  void finish_closings();
  void evict(const Workload& workload, const Cause& cause, bool forget);

 private:
  /// Closed scopes, or a kill, whose workers have yet to exit.
  struct Closing {
    std::set<std::string> workers;
    std::vector<std::pair<PoolId, std::string>> folders;
    std::optional<Request> request;
  };

  HeadState& state_;
  GroupController& groups_;
  ReferenceController& references_;
  std::list<Closing> closings_;
};

}  // namespace tuned::runtime
