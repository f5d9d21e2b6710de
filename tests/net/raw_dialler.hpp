#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <stdexcept>
#include <string>
#include <string_view>
#include <zmq.hpp>

#include "net/link.hpp"
#include "net/tcp/context.hpp"
#include "tests/support/eventually.hpp"

namespace tuned::net {

/// One connection to a Listener over TCP, which follows none of a Link's rules, and reads only when
/// it is asked to.
class RawDialler {
 public:
  RawDialler(const Endpoint& listener, const KeyPair& self) {
    socket_.set(zmq::sockopt::curve_serverkey, listener.public_key);
    socket_.set(zmq::sockopt::curve_publickey, self.public_key);
    socket_.set(zmq::sockopt::curve_secretkey, self.secret_key);
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::sndhwm, 0);
    socket_.set(zmq::sockopt::rcvhwm, 4);
    socket_.set(zmq::sockopt::reconnect_ivl, 1'000'000'000);
    socket_.set(zmq::sockopt::immediate, true);  // So it can be written only while it is connected.
    const int patience_ms = static_cast<int>(testing::patience.count()) * 1000;
    socket_.set(zmq::sockopt::rcvtimeo, patience_ms);
    socket_.set(zmq::sockopt::sndtimeo, patience_ms);
    socket_.connect("tcp://" + listener.address);
  }

  void send(std::string_view message) { send(message, 0); }
  void send_part(std::string_view part) { send(part, ZMQ_SNDMORE); }

  [[nodiscard]] bool is_connected() {
    return (socket_.get(zmq::sockopt::events) & ZMQ_POLLOUT) != 0;
  }

  /// The next message, with its first byte.
  std::string receive() {
    zmq::message_t message;
    while (zmq_msg_recv(message.handle(), socket_.handle(), 0) < 0) {
      if (errno != EINTR) throw std::runtime_error("the listener stayed silent");
    }
    connection_ = zmq_msg_get(message.handle(), ZMQ_SRCFD);
    return message.to_string();
  }

  /// Writes the start of a message past ZeroMQ, which would have to encrypt all of it. Only after
  /// all that was sent has been answered.
  void announce(std::uint64_t size) const {
    std::string header = "\x02";  // A long size follows, the highest byte first.
    for (int shift = 56; shift >= 0; shift -= 8) header += static_cast<char>(size >> shift);
    if (::send(connection_, header.data(), header.size(), MSG_NOSIGNAL) != std::ssize(header)) {
      throw std::runtime_error("cannot write to the connection");
    }
  }

  /// Reads up to the listener's next bye, and gives its reason.
  std::string await_bye() {
    std::string message;
    while (!message.starts_with('B')) message = receive();
    return message.substr(1);
  }

 private:
  void send(std::string_view bytes, int flags) {
    while (zmq_send(socket_.handle(), bytes.data(), bytes.size(), flags) < 0) {
      if (errno != EINTR) throw zmq::error_t();
    }
  }

  zmq::socket_t socket_{zmq_context(), zmq::socket_type::dealer};
  int connection_ = -1;
};

}  // namespace tuned::net
