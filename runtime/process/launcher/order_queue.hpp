#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "net/fd.hpp"
#include "net/loop.hpp"
#include "runtime/process/packet.hpp"

namespace tuned::runtime {

/// The node's end of a socket to the launcher or to a fork server. It never blocks: orders wait
/// here while the socket is full, at most a start and a kill for each process.
class OrderQueue {
 public:
  struct Order {
    Packet packet;
    std::string text{};
    PacketFds fds{};
  };
  struct Reports {
    std::vector<Packet> packets;
    bool closed = false;
  };

  /// `on_readable` calls take_reports(), and may destroy this. Throws std::system_error.
  OrderQueue(net::Loop& loop, std::function<void()> on_readable);
  OrderQueue(const OrderQueue&) = delete;
  OrderQueue& operator=(const OrderQueue&) = delete;
  ~OrderQueue();

  [[nodiscard]] net::Fd take_other_end() { return std::move(other_end_); }
  void send(Order order);
  [[nodiscard]] Reports take_reports();
  /// The other end sees this even where a fork of this process holds a copy of the socket.
  void hang_up();

 private:
  void flush();
  void watch(bool for_room);
  void stop();

  net::Loop& loop_;
  std::function<void()> on_readable_;
  net::Fd socket_;
  net::Fd other_end_;
  std::deque<Order> waiting_;
  net::Loop::TimerId retry_ = 0;
  bool waits_for_room_ = false;
  bool stopped_ = false;
};

/// Owns `fd`, a system call's result, and moves it above 2: the program may have closed a standard
/// stream, and still write to it. Throws system_error.
[[nodiscard]] net::Fd own_result(int fd);

}  // namespace tuned::runtime
