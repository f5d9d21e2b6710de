#include "runtime/head/state/peer_sessions.hpp"
#include "runtime/head/state/look_up.hpp"

namespace tuned::runtime {

PeerId PeerSessions::peer_on(PeerId link) const {
  const auto peer = peers_.find(link);
  return peer == peers_.end() ? link : peer->second;
}

bool PeerSessions::is_late(PeerId peer, std::uint32_t dial) const {
  const auto place = places_.find(peer);
  return place != places_.end() && dial <= place->second.dial;
}

void PeerSessions::attach(PeerId peer, PeerId link, std::uint32_t dial) {
  Place& place = places_[peer];
  if (place.link) outbox_.add(Disconnect{*place.link, "its peer has dialled again"});
  detach(peer);
  for (proto::FromHead& message : place.kept) outbox_.to(peer) = std::move(message);
  place = {.link = link, .dial = dial};
  peers_[link] = peer;
}

void PeerSessions::detach(PeerId peer) {
  if (const std::optional<PeerId> link = std::exchange(places_[peer].link, {})) peers_.erase(*link);
}

void PeerSessions::expect(PeerId peer, int seconds) {
  if (Place* place = look_up(places_, peer)) place->seconds_left = seconds;
}

std::vector<PeerId> PeerSessions::on_second() {
  std::vector<PeerId> overdue;
  for (auto& [peer, place] : places_) {
    // Below 0, since expect() was called partway through the first second.
    if (place.seconds_left && --*place.seconds_left < 0) overdue.push_back(peer);
  }
  return overdue;
}

void PeerSessions::route(std::vector<HeadAction>& actions) {
  std::vector<HeadAction> routed;
  routed.reserve(actions.size());
  for (HeadAction& action : actions) {
    auto* send = std::get_if<Send>(&action);
    auto* disconnect = std::get_if<Disconnect>(&action);
    PeerId* target = send != nullptr         ? &send->peer
                     : disconnect != nullptr ? &disconnect->peer
                                             : nullptr;
    if (Place* place = target != nullptr ? look_up(places_, *target) : nullptr) {
      if (!place->link) {
        if (send != nullptr) place->kept.push_back(std::move(send->message));
        continue;
      }
      *target = *place->link;
    }
    routed.push_back(std::move(action));
  }
  actions = std::move(routed);
  for (const PeerId peer : std::exchange(forgotten_, {})) {
    detach(peer);
    places_.erase(peer);
  }
}

}  // namespace tuned::runtime
