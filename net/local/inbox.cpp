#include "net/local/inbox.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "net/link_limits.hpp"
#include "net/local/framing.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

constexpr std::size_t usual_capacity = std::size_t{64} << 10U;
/// A read stops at a descriptor, so one may await the rest of its frame while a second arrives.
constexpr std::size_t max_waiting_fds = 2;

/// The descriptor that came with `message`. Empty where this process has too many open.
Fd first_fd(const msghdr& message) {
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights == nullptr || rights->cmsg_type != SCM_RIGHTS) return {};
  if (rights->cmsg_len < CMSG_LEN(sizeof(int))) return {};
  int fd = -1;
  std::memcpy(&fd, CMSG_DATA(rights), sizeof fd);
  return Fd(fd);
}

}  // namespace

std::size_t Inbox::awaited_bytes() const {
  return word_bytes + (unread().size() < word_bytes ? 0 : first_word(unread()) & length_mask);
}

template <class Source>
void Inbox::fill_from(Source& source) {
  do {
    // The buffer grows with the bytes received, since the header's length is not trusted.
    if (end_ == capacity_ &&
        !resize(std::max(usual_capacity, std::min(2 * capacity_, awaited_bytes())))) {
      ending_ = "there is no memory for a frame of " + std::to_string(awaited_bytes()) + " bytes";
      return;
    }
  } while (read_once(source) && awaited_bytes() > std::max(usual_capacity, end_) &&
           !is_too_long(awaited_bytes() - word_bytes));
}

void Inbox::fill(int socket) { fill_from(socket); }

void Inbox::fill(Ring& ring) { fill_from(ring); }

bool Inbox::resize(std::size_t capacity) {
  void* memory = std::realloc(buffer_.get(), capacity);
  if (memory == nullptr) return false;
  std::ignore = buffer_.release();
  buffer_.reset(static_cast<char*>(memory));
  capacity_ = capacity;
  return true;
}

bool Inbox::read_once(int socket) {
  iovec room{buffer_.get() + end_, capacity_ - end_};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};  // For exactly one.
  msghdr message{.msg_iov = &room,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = control.size()};
  const ssize_t count = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (count <= 0) {
    if (count == 0 || errno != EAGAIN) ending_ = reason::peer_closed;
    return false;
  }
  end_ += static_cast<std::size_t>(count);
  if (message.msg_controllen > 0 || (message.msg_flags & MSG_CTRUNC) != 0) {
    fds_.push_back(first_fd(message));
    if (fds_.size() > max_waiting_fds) ending_ = reason::garbled;
  }
  return !ending_;
}

bool Inbox::read_once(Ring& ring) {
  const std::size_t count = ring.read({buffer_.get() + end_, capacity_ - end_});
  end_ += count;
  return count > 0;
}

std::optional<Frame> Inbox::next() {
  const std::size_t awaited = awaited_bytes();
  if (is_too_long(awaited - word_bytes)) {
    ending_ = reason::frame_too_long(awaited - word_bytes);
    return std::nullopt;
  }
  if (unread().size() < awaited) {
    tidy();
    return std::nullopt;
  }
  const std::uint32_t header = first_word(unread());
  Frame frame{.bytes = unread().substr(word_bytes, awaited - word_bytes)};
  gave_signal_ = (header & is_signal) == is_signal;
  if (gave_signal_ && frame.bytes.size() != sizeof(Signal)) {
    ending_ = reason::garbled;
    return std::nullopt;
  }
  if ((header & is_refusal) != 0 && !gave_signal_) {
    ending_ = frame.bytes;
    return std::nullopt;
  }
  const bool has_fd =
      gave_signal_ ? Signal{frame.bytes.front()} == Signal::offer : (header & carries_fd) != 0;
  if (has_fd && !fds_.empty()) {
    frame.fd = std::move(fds_.front());
    fds_.erase(fds_.begin());
  }
  begin_ += awaited;
  return frame;
}

void Inbox::tidy() {
  if (begin_ == 0) return;
  std::memmove(buffer_.get(), unread().data(), unread().size());
  end_ -= std::exchange(begin_, 0);
  if (capacity_ > usual_capacity && end_ < usual_capacity) resize(usual_capacity);
}

}  // namespace tuned::net
