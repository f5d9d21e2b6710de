#include "net/local/local_link.hpp"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "net/link_limits.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

/// Beyond this size, waiting for other frames saves less than the copy costs.
constexpr std::size_t max_coalesced_bytes = std::size_t{32} << 10U;
/// Each queued descriptor is one that the process cannot use for its other links.
constexpr std::size_t max_unsent_fds = 64;
/// The loop may close the socket while drain() polls it.
constexpr auto longest_poll = 50ms;

}  // namespace

void LocalLink::write(std::string_view bytes, Flush flush, int fd) {
  std::unique_lock lock(mutex_);
  if (is_closed() || !fault_.empty() || (writes_ring_ && rings_->is_inherited())) return;
  if (is_too_long(bytes.size())) {
    break_off(reason::frame_too_long(bytes.size()));
  } else if (outbox_.bytes() + ring_outbox_.bytes() > max_backlog()) {
    break_off(reason::backlog_over(max_backlog()));
  } else if (fd >= 0 && writes_ring_) {
    break_off("a file descriptor cannot travel through shared memory");
  } else if (fd >= 0 && outbox_.fds() >= max_unsent_fds) {
    break_off("too many file descriptors piled up unread on the link");
  } else if (writes_ring_) {
    check(ring_outbox_.send(&rings_->out, bytes, -1));
    write_ring_backlog();
  } else if (flush == Flush::now || bytes.size() > max_coalesced_bytes) {
    check(outbox_.send(socket_.get(), bytes, fd));
  } else {
    outbox_.keep(bytes);
  }
  count_frame();
  leave_backlog(std::move(lock));
}

std::size_t LocalLink::buffered_bytes() {
  const std::lock_guard lock(mutex_);
  return outbox_.bytes() + ring_outbox_.bytes() + inbox_.bytes() + ring_inbox_.bytes();
}

void LocalLink::leave_backlog(std::unique_lock<std::mutex> lock) {
  // A ring's backlog needs no post: the reader sends Signal::wake_up once it has made room.
  if (outbox_.empty() || std::exchange(attended_, true)) return;
  lock.unlock();
  loop().post([self = shared<LocalLink>()] { self->attend(); });
}

void LocalLink::write_backlog() {
  check(outbox_.flush(socket_.get()));
  if (writes_ring_ && !rings_->is_inherited() && !ring_outbox_.empty()) write_ring_backlog();
}

void LocalLink::write_ring_backlog() {
  if (!ring_outbox_.empty()) {
    rings_->out.ask_for_room();
    check(ring_outbox_.flush(&rings_->out));
  }
  if (rings_->out.owes_wake_up()) send_wake_up();
}

void LocalLink::send_wake_up() {
  if (!fault_.empty() || !socket_ || (wake_up_is_kept_ && !outbox_.empty())) return;
  check(outbox_.signal(socket_.get(), Signal::wake_up));
  wake_up_is_kept_ = !outbox_.empty();
}

void LocalLink::share_memory_after(std::uint32_t frames) {
  std::unique_lock lock(mutex_);
  frames_until_offer_ = frames + 1;
  count_frame();
  leave_backlog(std::move(lock));
}

void LocalLink::count_frame() {
  if (frames_until_offer_ == 0 || --frames_until_offer_ > 0) return;
  if (rings_ || is_closed() || !fault_.empty()) return;
  Fd memory;
  rings_ = Rings::make(memory);
  // If no descriptor is left for the offer, the link stays on its socket.
  if (rings_) std::ignore = outbox_.signal(socket_.get(), Signal::offer, memory.get());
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
  ring_outbox_.clear();
  // What the peer has written stays readable, and the end of the stream follows it.
  shutdown(socket_.get(), SHUT_RDWR);
}

bool LocalLink::drain(std::chrono::milliseconds limit) {
  std::optional<Loop::Clock::time_point> start;
  while (true) {
    std::unique_lock lock(mutex_);
    if (!has_backlog()) return true;
    write_backlog();
    if (!has_backlog()) return true;
    const bool awaits_ring = outbox_.empty();
    pollfd socket{.fd = socket_.get(), .events = awaits_ring ? short{0} : short{POLLOUT}};
    if (awaits_ring && (rings_->is_inherited() || poll(&socket, 1, 0) > 0)) {
      if (!rings_->is_inherited()) check(EPIPE);
      return true;
    }
    leave_backlog(std::move(lock));
    if (!start) start = Loop::Clock::now();
    const auto left =
        limit - std::chrono::floor<std::chrono::milliseconds>(Loop::Clock::now() - *start);
    if (left <= 0ms) return false;
    if (awaits_ring) {
      rings_->out.await_room(std::min(left, longest_poll));
    } else {
      poll(&socket, 1, static_cast<int>(std::min(left, longest_poll).count()));
    }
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
    // Shut down now, so that the peer sees the close even if the loop never runs again.
    const std::lock_guard lock(mutex_);
    write_backlog();
    if (!has_backlog()) shutdown(socket_.get(), SHUT_RDWR);
  }
  loop().post([self = shared<LocalLink>()] { self->attend(); });
}

void LocalLink::attend() {
  const auto self = shared<LocalLink>();
  const std::lock_guard lock(mutex_);
  if (!socket_) return;
  write_backlog();
  attended_ = !outbox_.empty();

  const bool closed = is_closed();
  const bool listens = is_receiving() || !ring_outbox_.empty();
  const std::uint32_t wanted = (listens ? EPOLLIN : 0U) | (attended_ ? EPOLLOUT : 0U);
  if (wanted == 0) {
    loop().unwatch(socket_.get());
  } else if (wanted != watched_) {
    loop().watch(socket_.get(), wanted, [self](std::uint32_t events) { self->on_ready(events); });
  }
  watched_ = wanted;

  if (!closed) return;
  if (!has_backlog()) {
    loop().cancel(linger_timer_);
    shutdown(socket_.get(), SHUT_RDWR);  // A forked child may hold a copy.
    socket_ = {};
  } else if (linger_timer_ == 0) {
    linger_timer_ = loop().after(linger, [self] {
      {
        const std::lock_guard giving_up(self->mutex_);
        self->outbox_.clear();
        self->ring_outbox_.clear();
      }
      self->attend();
    });
  }
}

void LocalLink::on_ready(std::uint32_t events) {
  if (events != EPOLLIN) attend();
  if (events != EPOLLOUT && (watched_ & EPOLLIN) != 0) receive();
}

void LocalLink::receive() {
  inbox_.fill(socket_.get());
  while (std::optional<Frame> frame = inbox_.next()) {
    if (inbox_.gave_signal()) {
      on_signal(*frame);
      continue;
    }
    if (reads_ring_) return finish(std::string(reason::garbled));
    deliver(std::move(*frame));
    if (frames_until_offer_ == 0) continue;
    std::unique_lock lock(mutex_);
    count_frame();
    leave_backlog(std::move(lock));
  }
  const std::optional<std::string>& ending = inbox_.ending();
  if (!ending) return;
  if (reads_ring_) {
    const std::uint64_t last = rings_->in.position() + rings_->in.unread();
    while (has_input() && rings_->in.position() < last) take_input();
  }
  finish(*ending);
}

void LocalLink::on_signal(const Frame& frame) {
  const Signal signal{frame.bytes.front()};
  {
    const std::lock_guard lock(mutex_);
    const bool is_offer = signal == Signal::offer && !rings_;
    if (is_offer) rings_ = Rings::join(frame.fd);
    if (!rings_) return;
    reads_ring_ = reads_ring_ || signal == Signal::moved;
    if ((is_offer || reads_ring_) && !writes_ring_ && !is_closed() && fault_.empty()) {
      writes_ring_ = true;
      check(outbox_.signal(socket_.get(), Signal::moved));
    }
  }
  attend();
  if (reads_ring_) loop().poll(shared<LocalLink>());
}

bool LocalLink::has_input() const { return is_receiving() && rings_->in.unread() > 0; }

void LocalLink::request_wake_up(bool is_wanted) {
  if (!rings_->is_inherited()) rings_->in.request_wake_up(is_wanted);
}

void LocalLink::take_input() {
  if (rings_->in.is_garbled()) return finish(std::string(reason::garbled));
  ring_inbox_.fill(rings_->in);
  if (rings_->in.owes_room()) {
    std::unique_lock lock(mutex_);
    send_wake_up();
    leave_backlog(std::move(lock));
  }
  while (std::optional<Frame> frame = ring_inbox_.next()) {
    if (ring_inbox_.gave_signal()) return finish(std::string(reason::garbled));
    deliver(std::move(*frame));
  }
  if (const std::optional<std::string>& ending = ring_inbox_.ending()) finish(*ending);
}

void LocalLink::finish(std::string why) {
  {
    const std::lock_guard lock(mutex_);
    if (why == reason::peer_closed && !fault_.empty()) why = fault_;
    break_off(why);
  }
  end(CloseReason::from_wire(why));
  attend();  // Frees the socket of a closed link that was still writing its backlog.
}

}  // namespace tuned::net
