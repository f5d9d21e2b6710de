#pragma once

#include <string>
#include <string_view>

namespace tuned::net {

// Sent as the reason when a link is closed, so these two texts are part of the protocol.
constexpr std::string_view key_refused = "the key was refused";
namespace reason {
constexpr std::string_view peer_closed = "the other side closed the link";
}  // namespace reason

/// Why a link has ended.
struct CloseReason {
  enum class Kind {
    other,
    closed_by_peer,
    /// The other side does not admit our key, or is not the holder of the key that we expect.
    refused_key,
    /// The other side hung up in the handshake: so does a forwarded port with nothing behind it.
    likely_refused_key,
    /// The direct route is silent, though both hosts reach the relay. A new link is relayed.
    cut,
    /// The other side already has as many links from our user as it allows.
    over_limit,
  };

  /// Decodes the reason that the other side sent as it closed the link.
  [[nodiscard]] static CloseReason from_wire(std::string_view farewell) {
    const Kind kind = farewell == key_refused           ? Kind::refused_key
                      : farewell == reason::peer_closed ? Kind::closed_by_peer
                                                        : Kind::other;
    return {std::string(farewell), kind};
  }

  [[nodiscard]] bool suggests_refused_key() const {
    return kind == Kind::refused_key || kind == Kind::likely_refused_key;
  }

  std::string text;  ///< For people.
  Kind kind = Kind::other;
};

}  // namespace tuned::net
