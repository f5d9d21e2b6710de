#pragma once

#include "runtime/head/controllers/command_handler.hpp"

namespace tuned::runtime {

/// Serves programs' and workers' requests for scopes, actors, leases, groups and objects.
class RequestHandler {
 public:
  RequestHandler(HeadState& state, GroupController& groups, ReferenceController& references,
                 Teardown& teardown, NodeController& nodes, CommandHandler& commands)
      : state_(state),
        groups_(groups),
        references_(references),
        teardown_(teardown),
        nodes_(nodes),
        commands_(commands) {}

  void on_message(PeerRecord& peer, proto::ToHead& message);
  /// Handles a message that is resent after a reconnection. Returns false if on_message() should
  /// get it: it has not been done yet, or is safe to repeat.
  bool on_repeated(PeerRecord& peer, proto::ToHead& message);
  /// Refuses the resource requests of deadlocked work.
  void break_deadlocks();

 private:
  void welcome(PeerRecord& peer, const proto::About& about, const Request& request);
  void open_scope(PeerRecord& peer, const proto::OpenScope& open);
  void spawn(PeerRecord& peer, proto::Spawn spawn);
  void move_actor(const PeerRecord& peer, proto::Spawn spawn);
  void on_arguments(const PeerRecord& peer, proto::ActorArguments given);
  void find_object(const PeerRecord& peer, const proto::LostObject& object, const Request& request);
  void on_waiting(const PeerRecord& peer, const proto::Waiting& waiting);
  /// Helps an ending process to hand over its calls to the actors that outlive it.
  void deliver_to(const PeerRecord& peer, const proto::ActorIds& actors, const Request& request);
  /// Serves what a durable actor's worker asks: to save or load its state, or to depart.
  void on_durable(const PeerRecord& peer, proto::ToHead& message, const Request& request);
  [[nodiscard]] std::optional<PeerId> job_program(const PeerRecord& peer);

  HeadState& state_;
  GroupController& groups_;
  ReferenceController& references_;
  Teardown& teardown_;
  NodeController& nodes_;
  CommandHandler& commands_;
};

}  // namespace tuned::runtime
