#include "net/tcp/tcp_activity.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstddef>

#include <linux/tcp.h>

namespace tuned::net {
namespace {

template <class Value>
void set_option(int socket, int level, int name, const Value& value) {
  ::setsockopt(socket, level, name, &value, sizeof value);
}

}  // namespace

std::optional<TcpActivity> read_activity(int socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
      size <= offsetof(tcp_info, tcpi_segs_in) || info.tcpi_segs_in == 0) {
    return std::nullopt;
  }
  return TcpActivity{.segments_in = info.tcpi_segs_in,
                     .retransmissions = info.tcpi_retransmits,
                     .unanswered_probes = info.tcpi_probes,
                     .since_last_ack = std::chrono::milliseconds(info.tcpi_last_ack_recv)};
}

void enable_keepalive(int socket) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, keepalive_period_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, keepalive_period_s);
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, keepalive_probes);
}

void discard_on_close(int socket) {
  set_option(socket, SOL_SOCKET, SO_LINGER, ::linger{.l_onoff = 1, .l_linger = 0});
}

}  // namespace tuned::net
