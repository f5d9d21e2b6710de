// What the kernel knows of a TCP connection. The kernel answers even for a busy or stopped process,
// so this tells a dead route from a slow peer, which heartbeats cannot.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace tuned::net {

/// An idle connection carries a probe this often.
constexpr int keepalive_period_s = 1;
/// The kernel ends a connection after so many probes without an answer.
constexpr int keepalive_probes = 60;

struct TcpActivity {
  std::uint32_t segments_in = 0;  ///< Keepalive probes and their answers count.
  int retransmissions = 0;        ///< Of the oldest data that has no acknowledgement.
  int unanswered_probes = 0;
  std::chrono::milliseconds since_last_ack{};
};

/// Nothing where the socket is gone, or the kernel does not tell.
[[nodiscard]] std::optional<TcpActivity> read_activity(int socket);
void enable_keepalive(int socket);
/// Drops unsent data at close. If the route heals, it must not arrive after a new link's frames.
void discard_on_close(int socket);

}  // namespace tuned::net
