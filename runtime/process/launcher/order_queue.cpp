#include "runtime/process/launcher/order_queue.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace tuned::runtime {
namespace {

/// More than a socket holds. A fork server is a user's program, and may never stop sending.
constexpr std::size_t max_reports_at_once = 65536;

}  // namespace

net::Fd own_result(int fd) {
  net::Fd owned(fd);
  if (owned && fd <= STDERR_FILENO) owned = net::Fd(::fcntl(fd, F_DUPFD_CLOEXEC, node_fd + 1));
  if (!owned) throw std::system_error(errno, std::generic_category());
  return owned;
}

OrderQueue::OrderQueue(net::Loop& loop, std::function<void()> on_readable)
    : loop_(loop), on_readable_(std::move(on_readable)) {
  std::array ends{-1, -1};
  ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
  other_end_ = net::Fd(ends[1]);
  socket_ = own_result(ends[0]);
  other_end_ = own_result(other_end_.release());
  ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
  const int wanted = 1;
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_PASSCRED, &wanted, sizeof wanted);
  watch(false);
}

OrderQueue::~OrderQueue() { stop(); }

void OrderQueue::send(Order order) {
  if (stopped_) return;
  waiting_.push_back(std::move(order));
  if (waiting_.size() == 1) flush();
}

OrderQueue::Reports OrderQueue::take_reports() {
  Reports reports;
  ReceivedPacket received;
  Arrival arrival = Arrival::none_yet;
  while (reports.packets.size() < max_reports_at_once &&
         (arrival = receive_packet(socket_.get(), received)) == Arrival::packet) {
    reports.packets.push_back(received.packet);
  }
  reports.closed = arrival == Arrival::closed;
  if (reports.closed) stop();
  return reports;
}

void OrderQueue::hang_up() {
  ::shutdown(socket_.get(), SHUT_RDWR);
  stop();
}

void OrderQueue::flush() {
  int error = 0;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Order& order = waiting_.front();
    const auto fd_count = static_cast<std::size_t>(
        std::ranges::count_if(order.fds, [](const net::Fd& fd) { return static_cast<bool>(fd); }));
    error = send_packet(socket_.get(), order.packet, order.text, {order.fds.data(), fd_count});
    if (error != 0) break;
  }
  if ((error == EAGAIN) != waits_for_room_) watch(error == EAGAIN);
  if (error == ETOOMANYREFS || error == ENOBUFS || error == ENOMEM) {
    // Too many descriptors are in flight, and no event tells when that is over.
    loop_.cancel(retry_);
    retry_ = loop_.after(std::chrono::milliseconds(2), [this] { flush(); });
  } else if (error != 0 && error != EAGAIN) {
    ::shutdown(socket_.get(), SHUT_RDWR);  // The owner then sees the socket as closed.
  }
}

void OrderQueue::watch(bool for_room) {
  waits_for_room_ = for_room;
  loop_.watch(socket_.get(), for_room ? EPOLLIN | EPOLLOUT : EPOLLIN, [this](std::uint32_t events) {
    const auto notify = on_readable_;  // A copy, since it may destroy this queue.
    if ((events & EPOLLOUT) != 0) flush();
    if (events != EPOLLOUT) notify();
  });
}

void OrderQueue::stop() {
  if (std::exchange(stopped_, true)) return;
  loop_.unwatch(socket_.get());
  loop_.cancel(retry_);
  waiting_.clear();
}

}  // namespace tuned::runtime
