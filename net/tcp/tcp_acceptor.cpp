#include "net/tcp/tcp_acceptor.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <stdexcept>
#include <vector>

#include "net/address.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

constexpr int max_waiting_diallers = 4096;
constexpr auto first_probe_pause = 1ms;
constexpr auto last_probe_pause = 5s;
/// ZeroMQ reads its peers round-robin. So a peer that is silent for this many arrivals, plus one
/// for each known peer, has no unread frames.
constexpr std::uint64_t spare_turns = 1024;

/// Shuts down one connection, for which ZeroMQ has no call. ZeroMQ may just have closed the
/// descriptor, and the number may be another file's: hence the check of the port.
void hang_up(int socket, std::uint16_t port) {
  const Fd copy(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
  if (copy) socket = copy.get();
  sockaddr_in6 own{};  // The port is in the same place for IPv4.
  socklen_t size = sizeof own;
  if (::getsockname(socket, reinterpret_cast<sockaddr*>(&own), &size) == 0 &&
      (own.sin6_family == AF_INET || own.sin6_family == AF_INET6) && ntohs(own.sin6_port) == port) {
    ::shutdown(socket, SHUT_RDWR);
  }
}

}  // namespace

std::shared_ptr<TcpAcceptor> TcpAcceptor::bind(Loop& loop, const ListenOptions& options) {
  const std::string context = "cannot listen on " + options.listen + ": ";
  try {
    return std::make_shared<TcpAcceptor>(loop, options);
  } catch (const zmq::error_t& error) {
    if (error.num() == EADDRINUSE) {
      throw std::runtime_error(context +
                               "the port is already in use. Stop what holds it, or choose another "
                               "(0 picks a free one).");
    }
    if (error.num() == EADDRNOTAVAIL || error.num() == ENODEV) {
      throw std::runtime_error(context +
                               "this machine does not have that address. Use one that it has, or "
                               "0.0.0.0 for all of them.");
    }
    throw std::runtime_error(context + error.what());
  } catch (const std::exception& error) {
    throw std::runtime_error(context + error.what());
  }
}

TcpAcceptor::TcpAcceptor(Loop& loop, const ListenOptions& options)
    : TcpSocket(loop, zmq::socket_type::router, options.heartbeats), on_link_(options.on_link) {
  Address asked = Address::parse(options.listen);
  const Address numeric{asked.host == "*" ? "0.0.0.0" : resolve(asked.host), asked.port};
  socket().set(zmq::sockopt::zap_domain, gate_.emplace(options.admit).domain());
  socket().set(zmq::sockopt::curve_server, true);
  socket().set(zmq::sockopt::curve_secretkey, options.keys.secret_key);
  socket().set(zmq::sockopt::router_mandatory, true);
  socket().set(zmq::sockopt::backlog, max_waiting_diallers);
  socket().set(zmq::sockopt::ipv6, numeric.is_ipv6());
  socket().bind("tcp://" + numeric.text());
  const std::string bound = socket().get(zmq::sockopt::last_endpoint);
  asked.port = static_cast<std::uint16_t>(std::stoul(bound.substr(bound.rfind(':') + 1)));
  port_ = asked.port;
  address_ = asked.text();
}

void TcpAcceptor::stop_listening() {
  for (const auto& [id, peer] : std::exchange(peers_, {})) loop().cancel(peer.probe_timer);
  loop().cancel(trim_timer_);
  stop_and_unbind();
  gate_.reset();
}

void TcpAcceptor::on_event(Event event) {
  const auto fd = static_cast<int>(event.value);
  if (event.what == ZMQ_EVENT_ACCEPTED) handshakes_.add(fd, Loop::Clock::now());
  if (event.what != ZMQ_EVENT_DISCONNECTED) return;
  handshakes_.remove(fd);
  lost_fds_.insert(fd);
  for (const auto& [id, peer] : peers_) {
    if (peer.fd == fd) probe(id, first_probe_pause);
  }
}

/// Tests whether `peer` is gone. It repeats, since the monitor's event precedes the route's end.
void TcpAcceptor::probe(const std::string& peer, Loop::Clock::duration pause) {
  Loop::TimerId& timer = peers_.at(peer).probe_timer;
  loop().cancel(timer);
  if (!send(peer, compose(Kind::filler))) {
    // Noted between turns, so that the socket is read empty once more before the link ends.
    timer = loop().after({}, [self = shared<TcpAcceptor>(), peer] {
      self->gone_[peer] = self->arrivals_;
      self->schedule_turn();
    });
  } else if (pause < last_probe_pause) {
    timer = loop().after(
        pause, [self = shared<TcpAcceptor>(), peer, pause] { self->probe(peer, 2 * pause); });
  }
}

void TcpAcceptor::on_arrival(Arrival arrival) {
  ++arrivals_;
  const auto found = peers_.find(arrival.peer);
  if (found == peers_.end()) {
    if (arrival.kind() == Kind::hello) meet(std::move(arrival));
    return;
  }
  if (const auto gone = gone_.find(arrival.peer); gone != gone_.end()) gone->second = arrivals_;
  if (arrival.kind() == Kind::bye) {
    part(arrival.peer, arrival.body());
  } else if (const auto link = found->second.link.lock(); link && arrival.has_frames()) {
    link->on_frame(std::move(arrival.message));
  }
}

void TcpAcceptor::meet(Arrival hello) {
  const char* user = zmq_msg_gets(hello.message.handle(), "User-Id");
  const std::optional<Key> key = user != nullptr ? from_hex(user) : std::nullopt;
  if (!key || hello.body().size() < word_bytes) {
    send(hello.peer, compose(Kind::bye, reason::garbled));
    return;
  }
  if (const std::uint32_t version = first_word(hello.body()); version != protocol_version) {
    send(hello.peer, compose(Kind::bye, reason::other_version(version)));
    return;
  }
  auto link = std::make_shared<TcpLink>(loop(), shared_from_this(), hello.peer);
  const int fd = zmq_msg_get(hello.message.handle(), ZMQ_SRCFD);
  handshakes_.remove(fd);
  peers_[hello.peer] = {.link = link, .fd = fd};
  if (lost_fds_.contains(fd)) probe(hello.peer, first_probe_pause);
  on_link_(std::move(link), *key);
}

void TcpAcceptor::trim_handshakes() {
  for (const int fd : handshakes_.take_excess(Loop::Clock::now())) {
    // A hello can be read before the event of its connection.
    const auto has_it = [fd](const auto& entry) { return entry.second.fd == fd; };
    if (std::ranges::none_of(peers_, has_it)) hang_up(fd, port_);
  }
  loop().cancel(trim_timer_);
  if (handshakes_.is_empty()) return;
  trim_timer_ =
      loop().after(Handshakes::grace, [self = shared<TcpAcceptor>()] { self->schedule_turn(); });
}

void TcpAcceptor::on_turn_end(bool is_dry) {
  if (is_dry && !handshakes_.is_empty()) trim_handshakes();  // No hello is unread now.
  if (is_dry && !lost_fds_.empty()) lost_fds_.clear();
  std::vector<std::string> finished;
  for (const auto& [peer, heard] : gone_) {
    if (is_dry || arrivals_ - heard > peers_.size() + spare_turns) finished.push_back(peer);
  }
  for (const std::string& peer : finished) part(peer, "the connection was lost");
}

void TcpAcceptor::part(const std::string& peer, std::string_view why) {
  const auto found = peers_.find(peer);
  const auto link = found != peers_.end() ? found->second.link.lock() : nullptr;
  on_release(peer);
  if (link) link->on_end(CloseReason::from_wire(why));
}

void TcpAcceptor::on_release(const std::string& peer) {
  gone_.erase(peer);
  if (const auto entry = peers_.extract(peer)) loop().cancel(entry.mapped().probe_timer);
}

}  // namespace tuned::net
