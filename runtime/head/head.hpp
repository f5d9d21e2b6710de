#pragma once

#include <string>
#include <vector>

#include "runtime/head/controllers/peer_controller.hpp"
#include "runtime/head/controllers/request_handler.hpp"

namespace tuned::runtime {

/// All of the head's decisions, with no I/O, thread or clock: an event goes in, actions come out.
class Head {
 public:
  using Actions = std::vector<HeadAction>;
  using Settings = HeadSettings;

  explicit Head(Settings settings) : state_(std::move(settings)) {}

  /// Call first, with the journal's entries. Throws Error if the head cannot recover from them.
  [[nodiscard]] Actions on_start(const std::vector<std::string>& journal = {});
  // These three take a link's id, as actions do. PeerSessions maps links to peers.
  void on_peer(PeerId link, Identity identity);
  [[nodiscard]] Actions on_message(PeerId link, proto::ToHead message);
  [[nodiscard]] Actions on_peer_lost(PeerId link);
  [[nodiscard]] Actions on_group_action(const std::string& group, const GroupLife::Action& action);
  [[nodiscard]] Actions on_users_saved(std::uint64_t version, const std::optional<Error>& error);
  [[nodiscard]] Actions on_hook_result(const std::string& worker, const HookResult& result);
  /// Tells the worker or store with the key `listener` to dial the relay with `pass`, where `user`
  /// waits. Returns no action if there is no such listener, or the worker is another user's.
  [[nodiscard]] Actions on_relay_call(const std::string& user, const net::Key& listener,
                                      const net::Key& pass);
  /// Every few seconds.
  [[nodiscard]] Actions on_tick();
  [[nodiscard]] Actions on_second();

  /// All journal entries for the present state, to rewrite the journal from scratch.
  [[nodiscard]] EntryChanges whole_state() const;
  [[nodiscard]] std::string name_on_nodes(const std::string& user) const;
  /// Bounds the head's records for one user and, separately, the bytes buffered on their links.
  [[nodiscard]] std::uint64_t user_memory_bound() const { return memory_.bound_bytes(); }

 private:
  /// Runs after every event: tears down what has ended, places waiting work, returns the actions.
  [[nodiscard]] Actions settle();

  // Each member uses only those declared before it.
  HeadState state_;
  GroupController groups_{state_};
  ReferenceController references_{state_, groups_};
  Teardown teardown_{state_, groups_, references_};
  PeerController peers_{state_, teardown_};
  NodeController nodes_{state_, references_, teardown_};
  MemoryLimiter memory_{state_, references_, teardown_};
  CommandHandler commands_{state_, groups_, references_, teardown_, nodes_, memory_};
  RequestHandler requests_{state_, groups_, references_, teardown_, nodes_, commands_};
};

}  // namespace tuned::runtime
