#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "net/close_reason.hpp"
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
