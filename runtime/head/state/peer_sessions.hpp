#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "runtime/head/state/actions.hpp"

namespace tuned::runtime {

/// Whether it is an id that a peer has greeted with, and so outlasts its link. Any other is a
/// link's.
[[nodiscard]] constexpr bool is_lasting(PeerId peer) {
  return static_cast<std::uint64_t>(peer) >> 63U != 0;
}

/// Which link each lasting peer is on, and how long the head still waits for it.
class PeerSessions {
 public:
  explicit PeerSessions(Outbox& outbox) : outbox_(outbox) {}

  /// The link itself, unless a peer has greeted on it.
  [[nodiscard]] PeerId peer_on(PeerId link) const;
  [[nodiscard]] bool is_late(PeerId peer, std::uint32_t dial) const;
  /// Ends its earlier link, and sends what was kept for it.
  void attach(PeerId peer, PeerId link, std::uint32_t dial);
  /// It has no link, so messages are kept for it.
  void detach(PeerId peer);
  /// It is overdue after so long, unless it is attached, or this is called again.
  void expect(PeerId peer, int seconds);
  [[nodiscard]] int seconds_left(PeerId peer) const {
    return places_.at(peer).seconds_left.value_or(0);
  }
  /// Takes effect after the next route(), so that its last messages reach it.
  void forget(PeerId peer) { forgotten_.push_back(peer); }
  /// Gives those that are overdue.
  [[nodiscard]] std::vector<PeerId> on_second();
  /// Addresses actions to links in place of peers.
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
