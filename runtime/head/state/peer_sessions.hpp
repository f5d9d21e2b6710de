#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// Whether `peer` is an id from a Greeting, which survives reconnections, and not a link's id.
[[nodiscard]] constexpr bool is_lasting(PeerId peer) {
  return static_cast<std::uint64_t>(peer) >> 63U != 0;
}

/// Which link each lasting peer is on, and how long the head still waits for it.
class PeerSessions {
 public:
  explicit PeerSessions(Outbox& outbox) : outbox_(outbox) {}

  /// The peer that has greeted on `link`, or else the link's own id.
  [[nodiscard]] PeerId peer_on(PeerId link) const;
  [[nodiscard]] bool is_late(PeerId peer, std::uint32_t dial) const;
  /// Moves `peer` to `link`: closes its earlier link, and sends the messages buffered for it.
  void attach(PeerId peer, PeerId link, std::uint32_t dial);
  /// Marks `peer` as disconnected. Messages for it are buffered until attach().
  void detach(PeerId peer);
  /// Makes `peer` overdue in `seconds`, unless attach() or another expect() comes first.
  void expect(PeerId peer, int seconds);
  [[nodiscard]] int seconds_left(PeerId peer) const {
    return places_.at(peer).seconds_left.value_or(0);
  }
  /// Drops `peer` after the next route(), so that its last messages still reach it.
  void forget(PeerId peer) { forgotten_.push_back(peer); }
  /// Returns the peers that are overdue.
  [[nodiscard]] std::vector<PeerId> on_second();
  /// Replaces the peer ids in `actions` by link ids, and buffers messages for disconnected peers.
  void route(std::vector<HeadAction>& actions);

 private:
  struct Place {
    std::optional<PeerId> link;
    std::uint32_t dial = 0;
    std::optional<int> seconds_left;
    std::vector<proto::FromHead> kept;
  };

  Outbox& outbox_;
  std::map<PeerId, Place> places_;
  std::map<PeerId, PeerId> peers_;  ///< By link.
  std::vector<PeerId> forgotten_;
};

}  // namespace tuned::runtime
