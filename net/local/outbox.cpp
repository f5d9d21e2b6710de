#include "net/local/outbox.hpp"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "net/wire.hpp"

namespace tuned::net {
namespace {

/// Small frames share a piece, and so a system call, up to this size.
constexpr std::size_t piece_bytes = std::size_t{128} << 10U;

struct Written {
  std::size_t bytes = 0;
  int error = 0;
};

iovec span_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

Written write_some(Outlet outlet, std::string_view head, std::string_view body, int fd) {
  if (Ring** ring = std::get_if<Ring*>(&outlet)) return {.bytes = (*ring)->write(head, body)};
  std::array parts{span_of(head), span_of(body)};
  msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof fd)> control{};
  if (fd >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    rights->cmsg_len = CMSG_LEN(sizeof fd);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &fd, sizeof fd);
  }
  const ssize_t count = sendmsg(std::get<int>(outlet), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) return {.bytes = static_cast<std::size_t>(count)};
  return {.error = errno == EAGAIN ? 0 : errno};
}

}  // namespace

int Outbox::send(Outlet outlet, std::string_view frame, int fd) {
  return send(outlet, fd >= 0 ? carries_fd : 0, frame, fd);
}

int Outbox::signal(int socket, Signal signal, int fd) {
  const auto letter = static_cast<char>(signal);
  return send(socket, is_signal, {&letter, 1}, fd);
}

int Outbox::send(Outlet outlet, std::uint32_t flags, std::string_view frame, int fd) {
  const Word word = to_word(static_cast<std::uint32_t>(frame.size()) | flags);
  std::string_view head(word.data(), word.size());
  const bool is_first = empty();
  if (is_first) {
    const Written written = write_some(outlet, head, frame, fd);
    if (written.error != 0 || written.bytes == head.size() + frame.size()) return written.error;
    if (written.bytes > 0) fd = -1;
    const std::size_t of_head = std::min(written.bytes, head.size());
    head.remove_prefix(of_head);
    frame.remove_prefix(written.bytes - of_head);
  }
  Fd copy(fd >= 0 ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1);
  if (fd >= 0 && !copy) return errno;
  append(head, frame, std::move(copy));
  return is_first ? 0 : flush(outlet);
}

void Outbox::keep(std::string_view frame) {
  const Word word = to_word(static_cast<std::uint32_t>(frame.size()));
  append({word.data(), word.size()}, frame, {});
}

void Outbox::append(std::string_view head, std::string_view body, Fd fd) {
  const std::size_t size = head.size() + body.size();
  if (fd) ++fds_;
  if (fd || pieces_.empty() || pieces_.back().bytes.size() + size > piece_bytes) {
    pieces_.push_back({.fd = std::move(fd)});
    pieces_.back().bytes.reserve(size);
  }
  pieces_.back().bytes.append(head).append(body);
  bytes_ += size;
}

int Outbox::flush(Outlet outlet) {
  while (!pieces_.empty()) {
    Piece& piece = pieces_.front();
    const std::string_view rest = std::string_view(piece.bytes).substr(piece.written);
    const Written written = write_some(outlet, rest, {}, piece.fd.get());
    if (written.bytes == 0) return written.error;
    if (piece.fd) --fds_;
    piece.fd = {};
    piece.written += written.bytes;
    bytes_ -= written.bytes;
    if (written.bytes < rest.size()) return 0;
    pieces_.pop_front();
  }
  return 0;
}

void Outbox::clear() {
  pieces_.clear();
  bytes_ = 0;
  fds_ = 0;
}

}  // namespace tuned::net
