#include "net/local/local_link.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "net/wire.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

/// Beyond this size, waiting for other frames saves less than the copy costs.
constexpr std::size_t max_coalesced_bytes = std::size_t{32} << 10U;
/// Each is one that the process cannot use for its other links.
constexpr std::size_t max_waiting_fds = 64;
/// The loop may close the socket while drain() polls it.
constexpr auto longest_poll = 50ms;

}  // namespace

void LocalLink::write(std::string_view bytes, Flush flush, int fd) {
  std::unique_lock lock(mutex_);
  if (is_closed() || !fault_.empty()) return;
  if (is_too_long(bytes.size())) {
    break_off(reason::frame_too_long(bytes.size()));
  } else if (outbox_.bytes() > max_backlog()) {
    break_off(reason::backlog_over(max_backlog()));
  } else if (fd >= 0 && outbox_.fds() >= max_waiting_fds) {
    break_off("too many file descriptors piled up unread on the link");
  } else if (flush == Flush::now || bytes.size() > max_coalesced_bytes) {
    check(outbox_.send(socket_.get(), bytes, fd));
  } else {
    outbox_.keep(bytes);
  }
  if (outbox_.empty() || std::exchange(attended_, true)) return;
  lock.unlock();
  loop().post([self = shared<LocalLink>()] { self->attend(); });
}

void LocalLink::check(int error) {
  if (error == 0) return;
  break_off(error == EPIPE || error == ECONNRESET
                ? std::string(reason::peer_closed)
                : "cannot write to the link: " + std::generic_category().message(error));
}

void LocalLink::break_off(std::string why) {
  fault_ = std::move(why);
  outbox_.clear();
  // What the peer has written stays readable, and the end of the stream follows it.
  shutdown(socket_.get(), SHUT_RDWR);
}

bool LocalLink::drain(std::chrono::milliseconds limit) {
  const auto start = Loop::Clock::now();
  while (true) {
    pollfd writable{.events = POLLOUT};
    {
      const std::lock_guard lock(mutex_);
      check(outbox_.flush(socket_.get()));
      if (outbox_.empty()) return true;
      writable.fd = socket_.get();
    }
    const auto left =
        limit - std::chrono::floor<std::chrono::milliseconds>(Loop::Clock::now() - start);
    if (left <= 0ms) return false;
    poll(&writable, 1, static_cast<int>(std::min(left, longest_poll).count()));
  }
}

bool LocalLink::is_within_process() {
  const std::lock_guard lock(mutex_);
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.pid == getpid();
}

void LocalLink::shut() {
  {
    // The peer hears of it even if the loop never runs again.
    const std::lock_guard lock(mutex_);
    check(outbox_.flush(socket_.get()));
    if (outbox_.empty()) shutdown(socket_.get(), SHUT_RDWR);
  }
  loop().post([self = shared<LocalLink>()] { self->attend(); });
}

void LocalLink::attend() {
  const auto self = shared<LocalLink>();
  const std::lock_guard lock(mutex_);
  if (!socket_) return;
  check(outbox_.flush(socket_.get()));
  attended_ = !outbox_.empty();

  const bool closed = is_closed();
  const std::uint32_t wanted = (is_receiving() ? EPOLLIN : 0U) | (attended_ ? EPOLLOUT : 0U);
  if (wanted == 0) {
    loop().unwatch(socket_.get());
  } else if (wanted != watched_) {
    loop().watch(socket_.get(), wanted, [self](std::uint32_t events) { self->on_ready(events); });
  }
  watched_ = wanted;

  if (!closed) return;
  if (outbox_.empty()) {
    loop().cancel(linger_timer_);
    shutdown(socket_.get(), SHUT_RDWR);  // A forked child may hold a copy.
    socket_ = {};
  } else if (linger_timer_ == 0) {
    linger_timer_ = loop().after(linger, [self] {
      {
        const std::lock_guard giving_up(self->mutex_);
        self->outbox_.clear();
      }
      self->attend();
    });
  }
}

void LocalLink::on_ready(std::uint32_t events) {
  if (events != EPOLLIN) attend();
  if (events != EPOLLOUT && is_receiving()) receive();
}

void LocalLink::receive() {
  inbox_.fill(socket_.get());
  while (std::optional<Frame> frame = inbox_.next()) deliver(std::move(*frame));
  const std::optional<std::string>& ending = inbox_.ending();
  if (!ending) return;
  std::string why = *ending;
  {
    const std::lock_guard lock(mutex_);
    if (why == reason::peer_closed && !fault_.empty()) why = fault_;
    break_off(why);
  }
  end(why);
}

}  // namespace tuned::net
