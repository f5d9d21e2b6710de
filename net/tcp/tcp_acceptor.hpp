#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

#include "net/handshakes.hpp"
#include "net/link.hpp"
#include "net/tcp/context.hpp"
#include "net/tcp/tcp_link.hpp"
#include "net/tcp/tcp_socket.hpp"

namespace tuned::net {

/// The TCP half of a Listener: a ROUTER socket with a link for each peer. For the loop's thread.
///
/// ZeroMQ's monitor names only the descriptor of a lost connection, which may have been reused by
/// then. So a peer counts as gone only once a probe to it cannot be routed.
class TcpAcceptor final : public TcpSocket {
 public:
  /// Throws std::runtime_error, in words for a user.
  [[nodiscard]] static std::shared_ptr<TcpAcceptor> bind(Loop& loop, const ListenOptions& options);
  TcpAcceptor(Loop& loop, const ListenOptions& options);

  [[nodiscard]] const std::string& address() const { return address_; }
  void stop_listening();

 private:
  struct Peer {
    std::weak_ptr<TcpLink> link;
    int fd = -1;
    Loop::TimerId probe_timer = 0;
  };

  void on_event(Event event) override;
  void on_arrival(Arrival arrival) override;
  void on_turn_end(bool is_dry) override;
  void on_release(const std::string& peer) override;

  void meet(Arrival hello);
  void trim_handshakes();
  void probe(const std::string& peer, Loop::Clock::duration pause);
  void part(const std::string& peer, std::string_view why);

  std::function<void(std::shared_ptr<Link>, const Key&)> on_link_;
  std::optional<ZapAuthenticator> gate_;
  std::string address_;
  std::uint16_t port_ = 0;
  Handshakes handshakes_;  ///< The connections without a hello.
  Loop::TimerId trim_timer_ = 0;
  std::unordered_map<std::string, Peer> peers_;
  /// Disconnected since the socket was last read empty, so a hello from one may still be unread.
  std::unordered_set<int> lost_fds_;
  /// Peers that are gone but may have unread frames, each with `arrivals_` when last heard.
  std::unordered_map<std::string, std::uint64_t> gone_;
  std::uint64_t arrivals_ = 0;
};

}  // namespace tuned::net
