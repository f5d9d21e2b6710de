#include "net/tcp/tcp_dialler.hpp"

#include <algorithm>
#include <cerrno>
#include <limits>
#include <stdexcept>

#include "net/address.hpp"
#include "net/tcp/tcp_link.hpp"
#include "net/tcp/tcp_socket.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

/// Twelve days. With reconnection turned off, ZeroMQ would drop unread frames at a disconnect.
constexpr int never_ms = std::numeric_limits<int>::max() / 2;

/// A DEALER socket that lasts for one connection.
class TcpDialler final : public TcpSocket {
 public:
  TcpDialler(Loop& loop, Address address, const DialOptions& options,
             std::function<void(int)> on_met)
      : TcpSocket(loop, zmq::socket_type::dealer, options.heartbeats),
        address_(std::move(address)),
        options_(options),
        on_met_(std::move(on_met)) {}

  std::shared_ptr<Link> connect(const Key& listener, const KeyPair& self) {
    const auto patience_ms =
        static_cast<int>(std::clamp<std::int64_t>(options_.patience.count(), 1, never_ms));
    socket().set(zmq::sockopt::curve_serverkey, listener);
    socket().set(zmq::sockopt::curve_publickey, self.public_key);
    socket().set(zmq::sockopt::curve_secretkey, self.secret_key);
    // Unguessable, so that no other peer can take this one's place.
    socket().set(zmq::sockopt::routing_id, random_id());
    socket().set(zmq::sockopt::reconnect_ivl, never_ms);
    socket().set(zmq::sockopt::connect_timeout, patience_ms);
    socket().set(zmq::sockopt::handshake_ivl, patience_ms);
    socket().set(zmq::sockopt::ipv6, address_.is_ipv6());
    socket().connect("tcp://" + address_.text());

    auto link = std::make_shared<TcpLink>(loop(), shared_from_this(), "");
    link_ = link;
    start();
    send("", compose(Kind::hello, word_text(options_.version)));
    return link;
  }

 private:
  void on_event(Event event) override {
    if (event.what == ZMQ_EVENT_CONNECTED) {
      fd_ = static_cast<int>(event.value);
    } else if (event.what == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
      has_met_ = true;
      if (on_met_) on_met_(fd_);
    } else if (!failure_) {
      failure_ = explain(event);
    }
  }

  [[nodiscard]] CloseReason explain(Event event) const {
    if (has_met_) return {"the connection to " + address_.text() + " was lost"};
    if (event.what == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) return CloseReason::from_wire(key_refused);
    // A listener with another key cannot decrypt our handshake, and just hangs up.
    if (event.what == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && event.value == EPIPE) {
      return {std::string(key_refused).append(", or nothing is behind a forwarded port"),
              CloseReason::Kind::likely_refused_key};
    }
    return {"cannot connect to " + address_.text() +
            (event.what == ZMQ_EVENT_CONNECT_RETRIED
                 ? ": nothing listens there, or the host cannot be reached"
                 : ": what listens there does not answer as tuned does")};
  }

  void on_arrival(Arrival arrival) override {
    if (arrival.kind() == Kind::bye) {
      finish(CloseReason::from_wire(arrival.body()));
    } else if (const auto link = link_.lock(); link && arrival.has_frames()) {
      link->on_frame(std::move(arrival.message));
    }
  }

  void on_turn_end(bool is_dry) override {
    if (is_dry && failure_) finish(*failure_);
  }

  /// Closing while the peer still writes would reset the connection, and lose our last frames. So
  /// the socket stays until the peer's own bye.
  void on_release(const std::string& /*peer*/) override {
    if (has_finished_) return;
    linger_timer_ = loop().after(linger, [self = shared<TcpDialler>()] { self->stop(); });
  }

  void finish(CloseReason why) {
    has_finished_ = true;
    loop().cancel(linger_timer_);
    stop();
    if (const auto link = link_.lock()) link->on_end(std::move(why));
  }

  Address address_;
  DialOptions options_;
  std::function<void(int)> on_met_;
  std::weak_ptr<TcpLink> link_;
  int fd_ = -1;
  bool has_met_ = false;
  bool has_finished_ = false;
  std::optional<CloseReason> failure_;
  Loop::TimerId linger_timer_ = 0;
};

}  // namespace

std::shared_ptr<Link> dial_tcp(Loop& loop, const Endpoint& endpoint, const KeyPair& self,
                               const DialOptions& options, std::function<void(int)> on_met) {
  try {
    return std::make_shared<TcpDialler>(loop, Address::parse(endpoint.address), options,
                                        std::move(on_met))
        ->connect(endpoint.public_key, self);
  } catch (const zmq::error_t& error) {
    throw std::runtime_error("cannot connect to " + endpoint.address + ": " + error.what());
  }
}

}  // namespace tuned::net
