#include "net/tcp/tcp_socket.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "net/link_limits.hpp"
#include "net/tcp/context.hpp"
#include "net/tcp/tcp_activity.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

constexpr std::size_t max_arrivals_per_turn = 256;
// While a peer's queue is full, ZeroMQ reads no heartbeats, and a reset loses what is still in the
// kernel. So the queue is short only for a listener that may be busy, and has to slow its senders.
constexpr int short_queue_messages = 1000;
constexpr int long_queue_messages = 1'000'000;
constexpr std::int64_t envelope_bytes = 64;  // The Kind, and what CURVE adds.
constexpr int heartbeat_interval_ms = 5'000;
constexpr int heartbeat_timeout_ms = 30'000;
constexpr int unbind_patience_ms = 1'000;
constexpr int watched_events = ZMQ_EVENT_CONNECTED | ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED |
                               ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED |
                               ZMQ_EVENT_HANDSHAKE_FAILED_AUTH |
                               ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL;

zmq::socket_t make_monitor(zmq::socket_t& subject, int events) {
  zmq::socket_t monitor(zmq_context(), zmq::socket_type::pair);
  // ZeroMQ's one I/O thread waits for a monitor that is full or gone, so ours is never either.
  monitor.set(zmq::sockopt::rcvhwm, 0);
  monitor.set(zmq::sockopt::linger, 0);
  const std::string address = "inproc://monitor-" + random_id();
  if (zmq_socket_monitor(subject.handle(), address.c_str(), events) != 0) throw zmq::error_t();
  monitor.connect(address);
  return monitor;
}

// Even calls that do not wait can be interrupted by the user's signals, and cppzmq would throw.

bool receive_part(zmq::socket_t& socket, zmq::message_t& part) {
  while (zmq_msg_recv(part.handle(), socket.handle(), ZMQ_DONTWAIT) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool send_part(zmq::socket_t& socket, zmq::message_t part, int flags) {
  while (zmq_msg_send(part.handle(), socket.handle(), flags | ZMQ_DONTWAIT) < 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool is_well_formed(std::string_view message) {
  if (message.empty()) return false;
  return Kind{message.front()} != Kind::frames ||
         for_each_counted(message.substr(1), [](std::string_view /*frame*/) {});
}

bool may_have_input(zmq::socket_t& socket) {
  int events = 0;
  std::size_t size = sizeof events;
  return zmq_getsockopt(socket.handle(), ZMQ_EVENTS, &events, &size) != 0 ||
         (events & ZMQ_POLLIN) != 0;
}

}  // namespace

TcpSocket::TcpSocket(Loop& loop, zmq::socket_type type, bool heartbeats)
    : loop_(loop), is_router_(type == zmq::socket_type::router), socket_(zmq_context(), type) {
  socket_.set(zmq::sockopt::linger, static_cast<int>(linger.count()));
  socket_.set(zmq::sockopt::maxmsgsize, static_cast<std::int64_t>(frame_limit()) + envelope_bytes);
  socket_.set(zmq::sockopt::sndhwm, 0);  // Each link bounds its own backlog, in bytes.
  socket_.set(zmq::sockopt::rcvhwm,
              is_router_ && !heartbeats ? short_queue_messages : long_queue_messages);
  if (heartbeats) {
    socket_.set(zmq::sockopt::heartbeat_ivl, heartbeat_interval_ms);
    socket_.set(zmq::sockopt::heartbeat_timeout, heartbeat_timeout_ms);
  } else {
    socket_.set(zmq::sockopt::tcp_keepalive, 1);
    socket_.set(zmq::sockopt::tcp_keepalive_idle, keepalive_period_s);
    socket_.set(zmq::sockopt::tcp_keepalive_intvl, keepalive_period_s);
    socket_.set(zmq::sockopt::tcp_keepalive_cnt, keepalive_probes);
  }
  monitor_ = make_monitor(socket_, watched_events);
}

TcpSocket::~TcpSocket() { close_locked(); }

zmq::message_t TcpSocket::compose(Kind kind, std::string_view body) {
  zmq::message_t message(1 + body.size());
  *message.data<char>() = static_cast<char>(kind);
  std::ranges::copy(body, message.data<char>() + 1);
  return message;
}

void TcpSocket::start() {
  const auto self = shared_from_this();
  // In two steps, so that the socket's links can send their Kind::bye before it stops.
  loop_.hold(this, [self] { self->loop_.hold(self.get(), [self] { self->stop(); }); });
  const std::lock_guard lock(mutex_);
  schedule_locked();
}

bool TcpSocket::send(const std::string& peer, zmq::message_t message, Flush flush) {
  const std::lock_guard lock(mutex_);
  if (!socket_) return false;
  const bool sent = (!is_router_ || send_part(socket_, zmq::message_t(peer), ZMQ_SNDMORE)) &&
                    send_part(socket_, std::move(message), 0);
  // Any use of the socket may swallow the edge that would wake the loop. Checking for input takes
  // system calls, so a burst of sends schedules one turn instead.
  const bool is_burst = std::exchange(has_sent_, true) || flush == Flush::soon;
  if (!scheduled_ && (is_burst || may_have_input(socket_))) schedule_locked();
  return sent;
}

void TcpSocket::release(const std::string& peer) {
  const std::lock_guard lock(mutex_);
  if (socket_) loop_.post([self = shared_from_this(), peer] { self->on_release(peer); });
}

void TcpSocket::schedule_turn() {
  const std::lock_guard lock(mutex_);
  schedule_locked();
}

void TcpSocket::schedule_locked() {
  if (!socket_ || std::exchange(scheduled_, true)) return;
  loop_.post([self = shared_from_this()] { self->take_turn(); });
}

void TcpSocket::take_turn() {
  std::unique_lock lock(mutex_);
  scheduled_ = has_sent_ = false;
  if (!socket_) return;
  if (watched_.empty()) {
    watched_ = {socket_.get(zmq::sockopt::fd), monitor_.get(zmq::sockopt::fd)};
    for (const int fd : watched_) {
      loop_.watch(fd, EPOLLIN, [self = shared_from_this()](auto) { self->schedule_turn(); });
    }
  }
  const std::vector<Event> events = read_events();
  std::vector<Arrival> arrivals;
  const bool is_dry = read_arrivals(arrivals);
  if (!is_dry) schedule_locked();
  lock.unlock();

  // A handler may stop the socket.
  for (const Event event : events) on_event(event);
  for (Arrival& arrival : arrivals) {
    if (!watched_.empty()) on_arrival(std::move(arrival));
  }
  if (!watched_.empty()) on_turn_end(is_dry);
}

std::vector<TcpSocket::Event> TcpSocket::read_events() {
  std::vector<Event> events;
  for (zmq::message_t part; receive_part(monitor_, part);) {
    if (!part.more()) continue;  // The second part names the address.
    Event& event = events.emplace_back();
    std::memcpy(&event.what, part.data(), sizeof event.what);
    std::memcpy(&event.value, part.data<char>() + sizeof event.what, sizeof event.value);
  }
  return events;
}

bool TcpSocket::read_arrivals(std::vector<Arrival>& arrivals) {
  for (std::size_t count = 0; count < max_arrivals_per_turn; ++count) {
    Arrival arrival;
    if (!receive_part(socket_, arrival.message)) return true;
    if (is_router_) {
      arrival.peer = arrival.message.to_string();
      receive_part(socket_, arrival.message);
    }
    if (arrival.message.more() || !is_well_formed(arrival.message.to_string_view())) {
      while (arrival.message.more()) receive_part(socket_, arrival.message);
      arrival.message = compose(Kind::bye, reason::garbled);
    }
    arrivals.push_back(std::move(arrival));
  }
  return false;
}

void TcpSocket::leave_loop() {
  for (const int fd : std::exchange(watched_, {})) loop_.unwatch(fd);
  loop_.release(this);
}

void TcpSocket::close_locked() {
  if (socket_) zmq_socket_monitor(socket_.handle(), nullptr, 0);
  socket_.close();
  monitor_.close();
}

void TcpSocket::stop() {
  const auto self = shared_from_this();
  leave_loop();
  const std::lock_guard lock(mutex_);
  close_locked();
}

void TcpSocket::stop_and_unbind() {
  const auto self = shared_from_this();
  leave_loop();
  const std::lock_guard lock(mutex_);
  try {
    if (!socket_) return;
    // zmq_unbind would drop what is still to be sent, so the socket is closed and watched instead.
    auto closing = std::make_unique<zmq::socket_t>(make_monitor(socket_, ZMQ_EVENT_CLOSED));
    socket_.close();
    zmq_pollitem_t item{.socket = closing->handle(), .events = ZMQ_POLLIN};
    int ready = zmq_poll(&item, 1, unbind_patience_ms);
    while (ready < 0 && errno == EINTR) ready = zmq_poll(&item, 1, unbind_patience_ms);
    // A monitor has to outlive its last event, both parts of it.
    if (ready <= 0) std::ignore = closing.release();
  } catch (const zmq::error_t&) {
    // Without a second monitor, the port is freed a moment later.
  }
  close_locked();
}

}  // namespace tuned::net
