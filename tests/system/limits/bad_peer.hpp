#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <deque>
#include <optional>

#include "net/local/framing.hpp"
#include "net/local/hello.hpp"
#include "net/local/inbox.hpp"
#include "net/tcp/tcp_socket.hpp"
#include "net/wire.hpp"
#include "tests/net/raw_dialler.hpp"

namespace tuned::testing {

/// A client with a good key, which sends whatever it is told to, and reads only when it is told to.
class BadPeer {
 public:
  BadPeer(const net::Endpoint& listener, const net::KeyPair& keys, bool is_local,
          std::uint32_t version) {
    if (!is_local) {
      tcp_.emplace(listener, keys).send('H' + net::word_text(version));
      return;
    }
    socket_ = net::connect_local(listener);
    if (!socket_) throw std::runtime_error("cannot connect to " + listener.local_name);
    send(net::make_hello(listener, keys, version));
  }

  void send(const std::string& frame) {
    if (tcp_) return tcp_->send('F' + frame);
    write(net::word_text(static_cast<std::uint32_t>(frame.size())) + frame);
  }

  /// True once the listener has dropped the connection. Only after an answer.
  [[nodiscard]] bool is_dropped_for_a_frame_of(std::uint32_t size) {
    if (!tcp_) {
      write(net::word_text(size));
      return !receive();
    }
    tcp_->announce(size);
    return eventually([this] { return !tcp_->is_connected(); });
  }

  /// The next frame, or nothing once the link has ended.
  std::optional<std::string> receive() {
    while (tcp_ && !ending && frames_.empty()) receive_message();
    if (!frames_.empty()) {
      std::string frame = std::move(frames_.front());
      frames_.pop_front();
      return frame;
    }
    while (!ending) {
      if (const auto frame = inbox_.next()) return std::string(frame->bytes);
      ending = inbox_.ending();
      if (ending) break;
      await(POLLIN);
      inbox_.fill(socket_.get());
    }
    return std::nullopt;
  }

  std::optional<std::string> ending;

 private:
  void receive_message() {
    const std::string message = tcp_->receive();
    const std::string_view body = std::string_view(message).substr(1);
    const auto take = [this](std::string_view frame) { frames_.emplace_back(frame); };
    if (net::Kind{message.front()} == net::Kind::frame) take(body);
    if (net::Kind{message.front()} == net::Kind::frames) net::for_each_counted(body, take);
    if (net::Kind{message.front()} == net::Kind::bye) ending = body;
  }

  void await(short events) const {
    pollfd wanted{.fd = socket_.get(), .events = events};
    if (::poll(&wanted, 1, static_cast<int>(patience.count()) * 1000) == 0) {
      throw std::runtime_error("the listener stayed silent");
    }
  }

  void write(std::string_view bytes) const {
    while (!bytes.empty()) {
      await(POLLOUT);
      const ssize_t count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (count < 0 && errno != EAGAIN) return;  // receive() tells of the end.
      if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
    }
  }

  std::optional<net::RawDialler> tcp_;
  std::deque<std::string> frames_;
  net::Fd socket_;
  net::Inbox inbox_;
};

}  // namespace tuned::testing
