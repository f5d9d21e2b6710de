#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/fd.hpp"
#include "net/keys.hpp"
#include "net/loop.hpp"

namespace tuned::net {

/// Exchanged in the handshake. A mismatch closes the link, with both versions in the error.
constexpr std::uint32_t protocol_version = 2;
/// A call's 256 MiB, plus its envelope. Sending a longer frame closes the link.
constexpr std::size_t max_frame_bytes = std::size_t{272} << 20U;
/// A peer that lets this much pile up unread loses its link.
constexpr std::size_t max_backlog_bytes = std::size_t{2} << 30U;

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

struct Frame {
  std::string_view bytes;  ///< Valid until the handler returns.
  Fd fd;                   ///< Only over a local link.
};

enum class Flush {
  now,   ///< The calling thread writes.
  soon,  ///< The loop's thread writes, together with all else that has been sent by then.
};

/// An ordered, reliable stream of frames between two processes. Once closed it stays closed.
/// Every member is for any thread. Handlers run in a turn of the link's loop, never inside a
/// member. The loop keeps a started link alive until it is closed, and then drops its handlers.
class Link {
 public:
  struct Handlers {
    std::function<void(Frame)> on_frame;
    /// Once, after every frame that arrived, unless close() was called here first.
    std::function<void(const CloseReason&)> on_close;
  };

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  /// Nothing is received before this. Sending needs no start.
  virtual void start(Handlers handlers) = 0;
  /// Never waits: what cannot be written yet joins the backlog. Does nothing on a closed link.
  virtual void send(std::string_view bytes, Flush flush) = 0;
  /// Sends a copy of `fd` along. Only for a local link.
  virtual void send_with_fd(std::string_view bytes, int fd) = 0;
  /// Writes the backlog from the calling thread. False where some is left after `limit`.
  /// Over TCP it waits for ZeroMQ's thread and sends 8 KiB of filler, so it is not for every frame.
  virtual bool drain(std::chrono::milliseconds limit) = 0;
  /// What was sent is still delivered, where that takes only a moment. No handler starts after a
  /// close() on the loop's thread.
  virtual void close() = 0;
  [[nodiscard]] virtual bool is_local() const = 0;
  /// Whether the other end is known to be in this very process.
  [[nodiscard]] virtual bool is_within_process() { return false; }
  /// The memory that its backlog takes, and the frame that is arriving. For the loop's thread.
  [[nodiscard]] virtual std::size_t buffered_bytes() { return 0; }
};

/// A Listener's addresses, and what authenticates it.
struct Endpoint {
  std::string local_name;  ///< Its abstract Unix socket, if any.
  std::uint32_t uid = 0;   ///< The Unix user who must own that socket.
  std::string address;     ///< HOST:PORT, if it listens on TCP.
  Key public_key;
  /// The Listener of a RelayServer, through which to reach it where no direct link can be made.
  std::shared_ptr<const Endpoint> relay{};
  /// The key of another listener on this host that is never busy. CutWatch probes the host by it.
  Key witness{};
};

struct ListenOptions {
  KeyPair keys;
  bool local = true;  ///< Listen on an abstract Unix socket with a random name.
  /// HOST:PORT, or empty for no TCP. Port 0 picks a free one; host 0.0.0.0 is every interface.
  std::string listen;
  /// Without heartbeats, a TCP dialler is slowed once 1,000 of its frames are unread. If it dies
  /// then, only those frames are sure to arrive.
  bool heartbeats = false;
  /// May be called from any thread.
  std::function<bool(const Key& public_key)> admit;
  /// On the loop's thread, with a link that has not been started.
  std::function<void(std::shared_ptr<Link> link, const Key& public_key)> on_link;
};

/// So many frames through a socket cost about as much as setting up shared memory.
constexpr std::uint32_t frames_of_a_busy_link = 64;

struct DialOptions {
  /// Ends a TCP link to a silent host or a stopped process. Only where both ends always read.
  bool heartbeats = false;
  /// How long to try to reach a TCP address. A refused connection or key fails at once.
  std::chrono::milliseconds patience{10'000};
  std::uint32_t version = protocol_version;  ///< The version that the dialler sends.
  /// A local link moves to shared memory once it has carried so many frames, and from then on can
  /// carry no descriptor. Unset: never.
  std::optional<std::uint32_t> shares_memory_after{};
};

/// Never waits or throws: frames sent meanwhile are kept, and a failure arrives as on_close. Uses
/// the Unix socket where this host has it, otherwise ZeroMQ with CURVE, and failing that the relay.
[[nodiscard]] std::shared_ptr<Link> dial(Loop& loop, const Endpoint& endpoint, const KeyPair& self,
                                         const DialOptions& options = {});

/// A link over one end of a connected Unix stream socket, whose other end is trusted.
[[nodiscard]] std::shared_ptr<Link> adopt(Loop& loop, Fd socket);

}  // namespace tuned::net
