#pragma once

#include "runtime/head/controllers/teardown.hpp"

namespace tuned::runtime {

/// Handles nodes' messages: joining, draining, and reports on their workers.
class NodeController {
 public:
  NodeController(HeadState& state, ReferenceController& references, Teardown& teardown)
      : state_(state), references_(references), teardown_(teardown) {}

  void on_message(PeerRecord& peer, proto::ToHead& message);
  /// Returns false if no node was told to dial the relay. See Head::on_relay_call().
  [[nodiscard]] bool on_relay_call(const std::string& user, const net::Key& listener,
                                   const net::Key& pass);
  void drain(PoolId pool);
  void retire(const std::string& node);
  void list_pending_demand(proto::Reply& reply) const;
  /// Replies with the stores to which a drained node may have moved its objects.
  void list_stores(const Request& request);

 private:
  /// Gives whether a pool still has an actor there.
  [[nodiscard]] bool recall_pool_actors(PoolId node);
  /// Returns the worker `id`, or null unless it runs on `node`.
  [[nodiscard]] WorkerRecord* worker_of(const PeerRecord& node, const std::string& id);
  void join(PeerRecord& peer, const proto::Join& join);
  void rejoin(PeerRecord& peer, const proto::Rejoin& rejoin);
  void tell_joined(const NodeRecord& node);
  void on_ping(NodeRecord& node, const proto::Ping& ping);
  void on_output(const PeerRecord& node, proto::Output output);
  void on_scope_used(const PeerRecord& node, const std::string& id);
  void on_worker_ready(const PeerRecord& node, proto::WorkerPlace place);
  void move_objects(const PeerRecord& node);

  HeadState& state_;
  ReferenceController& references_;
  Teardown& teardown_;
};

}  // namespace tuned::runtime
