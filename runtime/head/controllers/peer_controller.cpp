#include "runtime/head/controllers/peer_controller.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

/// Short, since a live process reconnects at once, and a killed one is not worth waiting for.
constexpr int seconds_to_dial_again = 2;
constexpr int long_silence_s = 20;
constexpr int seconds_between_pings = 5;
/// How long a job is kept for a program whose machine may only be suspended.
constexpr int patience_with_a_silent_program_s = 300;

}  // namespace

void PeerController::greet(PeerId link, const proto::Greeting& greeting) {
  const PeerId id{greeting.peer()};
  const Identity identity = state_.peers.at(link).identity;
  const auto known = state_.peers.find(id);
  if (state_.peers.at(link).has_spoken || !is_lasting(id) ||
      state_.peer_sessions.is_late(id, greeting.dial()) ||
      (known != state_.peers.end() && known->second.identity != identity)) {
    state_.outbox.add(Disconnect{link, "its greeting was out of turn"});
    return;
  }
  if (known == state_.peers.end() && greeting.is_known()) {
    return teardown_.dismiss(link,
                             {ErrorCode::unavailable,
                              "the head has ended this process's work: it was out of reach for too "
                              "long, or was stopped in the meantime."});
  }
  state_.peers.erase(link);
  const bool is_back = known != state_.peers.end();
  PeerRecord& peer = state_.peers[id];
  peer.id = id;
  peer.identity = identity;
  peer.has_spoken = true;
  if (!identity.worker.empty()) state_.worker_peers[identity.worker] = id;
  state_.peer_sessions.attach(id, link, greeting.dial());
  state_.outbox.touch(Entry::peer, key_of(id));
  state_.outbox.to(id).mutable_greeted();
  if (!is_back) return;
  if (identity.role == Identity::Role::user) state_.outbox.to(id).mutable_ping();
  state_.leases.on_peer_back(id);
  state_.forwarding.on_peer_back(id);
  if (peer.node) peer.doubted_workers = state_.workers.ordered_on(*peer.node);
}

bool PeerController::on_link_lost(PeerId link) {
  const auto peer = state_.peers.find(state_.peer_sessions.peer_on(link));
  if (peer == state_.peers.end()) return false;
  const PeerId id = peer->first;
  const Identity& identity = peer->second.identity;
  NodeRecord* node = peer->second.node ? &state_.nodes.at(*peer->second.node) : nullptr;
  const bool may_return =
      identity.role == Identity::Role::node
          ? node != nullptr && !node->is_draining
          : identity.worker.empty() || state_.workers.find(identity.worker) != nullptr;
  if (!is_lasting(id) || !may_return) {
    teardown_.lose_peer(id);
    return true;
  }
  const bool was_silent = std::exchange(peer->second.silent_s, {}) > long_silence_s;
  int patience_s = was_silent ? patience_with_a_silent_program_s : seconds_to_dial_again;
  if (node != nullptr) {
    // A long silence means that the transport timed out, and the node may still be alive.
    const int left_s = state_.peer_sessions.seconds_left(id);
    if (state_.settings.node_timeout_s - left_s > long_silence_s)
      patience_s = std::max(patience_s, left_s);
    node->is_away = true;
    state_.scheduler.on_nodes_changed();
  }
  state_.peer_sessions.detach(id);
  state_.peer_sessions.expect(id, patience_s);
  return true;
}

void PeerController::on_second() {
  // Ping programs, so that on_link_lost() can tell a killed one from one that had gone silent.
  for (auto& [id, peer] : state_.peers) {
    if (peer.silent_s && ++*peer.silent_s == seconds_between_pings)
      state_.outbox.to(id).mutable_ping();
  }
  for (const PeerId peer : state_.peer_sessions.on_second()) {
    teardown_.dismiss(peer, {ErrorCode::unavailable, "the head heard nothing of it for too long."});
  }
}

}  // namespace tuned::runtime
