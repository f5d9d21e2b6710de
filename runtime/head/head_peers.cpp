// The members of Head that deal with peers coming, going and coming back.
#include <algorithm>

#include "runtime/head/head.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

/// A process that lives dials again at once, and one that was killed should not be waited for.
constexpr int seconds_to_dial_again = 2;
constexpr int long_silence_s = 20;
constexpr int seconds_between_pings = 5;
/// How long a job is kept for a program whose machine may only be suspended.
constexpr int patience_with_a_silent_program_s = 300;

bool is_program(const Identity& identity) { return identity.role == Identity::Role::user; }

}  // namespace

void Head::on_peer(PeerId link, Identity identity) {
  peers_[link] = {.id = link, .identity = std::move(identity)};
}

void Head::greet(PeerId link, const proto::Greeting& greeting) {
  const PeerId id{greeting.peer()};
  const Identity identity = peers_.at(link).identity;
  const auto known = peers_.find(id);
  if (peers_.at(link).has_spoken || !is_lasting(id) || presence_.is_late(id, greeting.dial()) ||
      (known != peers_.end() && known->second.identity != identity)) {
    outbox_.add(Disconnect{link, "its greeting was out of turn"});
    return;
  }
  if (known == peers_.end() && greeting.is_known()) {
    return dismiss(link, {ErrorCode::unavailable,
                          "the head has ended this process's work: it was out of reach for too "
                          "long, or was stopped in the meantime."});
  }
  peers_.erase(link);
  const bool is_back = known != peers_.end();
  Peer& peer = peers_[id];
  peer.id = id;
  peer.identity = identity;
  peer.has_spoken = true;
  if (!identity.worker.empty()) worker_peers_[identity.worker] = id;
  presence_.attach(id, link, greeting.dial());
  outbox_.touch(Entry::peer, key_of(id));
  outbox_.to(id).mutable_greeted();
  if (!is_back) return;
  if (is_program(identity)) outbox_.to(id).mutable_ping();
  leases_.on_peer_back(id);
  forwarding_.on_peer_back(id);
  if (peer.node) peer.doubted_workers = workers_.ordered_on(*peer.node);
}

/// False where it is still to be done, or doing it again does no harm.
bool Head::on_repeated(Peer& peer, proto::ToHead& message) {
  using proto::ToHead;
  const std::string& user = peer.identity.user;
  bool is_done = false;
  switch (message.kind_case()) {
    case ToHead::kOpenScope:
      is_done = peer.scopes.contains(message.open_scope().id());
      break;
    case ToHead::kReserve: {
      const GroupRecord* group = groups_.find(message.reserve().id());
      is_done = group != nullptr && group->creator == peer.id;
      break;
    }
    case ToHead::kSpawn:
      // Without a request it has been answered, and only brings what the journal leaves out.
      is_done = actors_.restate(*message.mutable_spawn(), peer.id) || message.request() == 0;
      break;
    case ToHead::kRequestLease:
      is_done = leases_.restate(message.request_lease(), peer.id);
      break;
    case ToHead::kWatchActor:
      actors_.watch(message.watch_actor(), peer.id, user, true);
      return true;
    case ToHead::kReferences:
      is_done = true;  // Reports before it may be lost, and a whole one follows.
      break;
    case ToHead::kWatchNodes:
      outbox_.to(peer.id).set_nodes_changed(message.watch_nodes());
      break;
    case ToHead::kAddUser: {
      const auto added = users_.all().find(message.add_user().name());
      is_done = user == admin_name && added != users_.all().end() &&
                added->second.ticket == message.add_user().public_key();
      break;
    }
    case ToHead::kRemoveUser:
      is_done = user == admin_name && !users_.all().contains(message.remove_user());
      break;
    default:
      break;
  }
  if (is_done && message.request() != 0) outbox_.reply({peer.id, message.request()});
  return is_done;
}

Head::Actions Head::on_peer_lost(PeerId link) {
  const auto peer = peers_.find(presence_.peer_on(link));
  if (peer == peers_.end()) return {};
  const PeerId id = peer->first;
  const Identity& identity = peer->second.identity;
  NodeRecord* node = peer->second.node ? &nodes_.at(*peer->second.node) : nullptr;
  const bool may_return =
      identity.role == Identity::Role::node
          ? node != nullptr && !node->is_draining
          : identity.worker.empty() || workers_.find(identity.worker) != nullptr;
  if (!is_lasting(id) || !may_return) {
    lose_peer(id);
    return settle();
  }
  const bool was_silent = std::exchange(peer->second.silent_s, {}) > long_silence_s;
  int patience_s = was_silent ? patience_with_a_silent_program_s : seconds_to_dial_again;
  if (node != nullptr) {
    // After a long silence it is the transport that has given up, and the node may well live.
    const int left_s = presence_.seconds_left(id);
    if (settings_.node_timeout_s - left_s > long_silence_s)
      patience_s = std::max(patience_s, left_s);
    node->is_away = true;
    placer_.on_nodes_changed();
  }
  presence_.detach(id);
  presence_.expect(id, patience_s);
  return settle();
}

void Head::dismiss(PeerId peer, const Error& error) {
  *outbox_.to(peer).mutable_dismissed() = to_proto(error);
  outbox_.add(Disconnect{peer, error.what()});
  lose_peer(peer);
}

void Head::lose_peer(PeerId peer) {
  const auto entry = peers_.extract(peer);
  if (!entry) return;
  if (is_lasting(peer)) {
    presence_.forget(peer);
    worker_peers_.erase(entry.mapped().identity.worker);
    outbox_.touch(Entry::peer, key_of(peer));
  }
  if (const std::optional<PoolId> node = entry.mapped().node) lose_node(*node);
  for (const std::string& scope : entry.mapped().scopes) close_scope(scope);
  for (const auto& [id, kind] : entry.mapped().unshared) {
    evict({kind, id}, {"had no handle left"}, true);
    touch_tenant(id);
  }
  leases_.on_peer_lost(peer);
  actors_.on_peer_lost(peer);
  forwarding_.on_peer_lost(peer);
  users_.on_peer_lost(peer);
}

/// The end of a link does not show whether its program was killed or had fallen silent. This does.
void Head::ping_programs() {
  for (auto& [id, peer] : peers_) {
    if (peer.silent_s && ++*peer.silent_s == seconds_between_pings) outbox_.to(id).mutable_ping();
  }
}

Head::Actions Head::on_second() {
  break_deadlocks();
  if (!settings_.may_grow) return settle();
  ping_programs();
  for (const PeerId peer : presence_.on_second()) {
    dismiss(peer, {ErrorCode::unavailable, "the head heard nothing of it for too long."});
  }
  for (const auto& [pool, node] : nodes_.all()) {
    if (node.alive && node.is_draining) drain(pool);
  }
  groups_.on_second();
  settle_broken_groups();
  for (const std::string& lease : placer_.preempt(settings_.preempt_after_s)) leases_.recall(lease);
  return settle();
}

}  // namespace tuned::runtime
