#include "net/local/local_acceptor.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "net/local/framing.hpp"
#include "net/local/hello.hpp"
#include "net/system_limits.hpp"
#include "net/wire.hpp"

namespace tuned::net {
namespace {

using namespace std::chrono_literals;

constexpr auto pause_without_fds = 50ms;
/// Bounded, since a dialler in this process may hold the last descriptors, and wait for ever.
constexpr int max_pauses = 40;
constexpr std::size_t greeting_bytes = word_bytes + hello_bytes;

void refuse(const Fd& socket, std::string_view why) {
  const std::string frame =
      word_text(static_cast<std::uint32_t>(why.size()) | is_refusal) + std::string(why);
  send(socket.get(), frame.data(), frame.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

Fd copy_of(const Fd& fd) { return Fd(fcntl(fd.get(), F_DUPFD_CLOEXEC, 0)); }

}  // namespace

LocalAcceptor::LocalAcceptor(Loop& loop, ListenOptions options)
    : loop_(loop),
      options_(std::move(options)),
      name_(new_local_name()),
      socket_(listen_local(name_)),
      spare_(copy_of(socket_)) {}

void LocalAcceptor::start() {
  loop_.watch(socket_.get(), EPOLLIN,
              [self = shared_from_this()](std::uint32_t /*events*/) { self->accept_one(); });
}

void LocalAcceptor::stop() {
  loop_.cancel(pause_timer_);
  loop_.unwatch(socket_.get());
  socket_ = {};
  spare_ = {};
  loop_.cancel(trim_timer_);
  handshakes_ = {};
  for (const auto& [fd, stranger] : std::exchange(strangers_, {})) loop_.unwatch(fd);
}

void LocalAcceptor::accept_one() {
  Stranger stranger{.socket = Fd(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC))};
  if (stranger.socket) {
    pauses_ = 0;
    if (settle(stranger)) return;
    handshakes_.add(stranger.socket.get(), Loop::Clock::now());
    await_hello(std::move(stranger));
    trim_strangers();
  } else if (errno != EAGAIN && errno != ECONNABORTED) {
    if (++pauses_ >= max_pauses) refuse_waiting(errno);
    // The dialler stays in the accept queue, and would wake the loop without end.
    loop_.unwatch(socket_.get());
    pause_timer_ = loop_.after(pause_without_fds, [self = shared_from_this()] { self->start(); });
  }
}

void LocalAcceptor::refuse_waiting(int error) {
  spare_ = {};
  while (const Fd socket{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
    refuse(socket, system_failure(error, "it cannot accept a link").what());
  }
  spare_ = copy_of(socket_);
}

void LocalAcceptor::await_hello(Stranger stranger) {
  const int fd = stranger.socket.get();
  loop_.watch(fd, EPOLLIN, [self = shared_from_this(), fd](std::uint32_t /*events*/) {
    self->resume(fd, false);
  });
  strangers_.emplace(fd, std::move(stranger));
}

void LocalAcceptor::resume(int fd, bool is_last_chance) {
  auto entry = strangers_.extract(fd);
  if (!entry) return;
  loop_.unwatch(fd);
  if (settle(entry.mapped()) || is_last_chance) return handshakes_.remove(fd);
  await_hello(std::move(entry.mapped()));
}

void LocalAcceptor::trim_strangers() {
  for (const int fd : handshakes_.take_excess(Loop::Clock::now())) resume(fd, true);
  loop_.cancel(trim_timer_);
  if (handshakes_.is_empty()) return;
  trim_timer_ =
      loop_.after(Handshakes::grace, [self = shared_from_this()] { self->trim_strangers(); });
}

bool LocalAcceptor::settle(Stranger& stranger) {
  // Not a byte more is read: what follows the hello belongs to the link.
  std::array<char, greeting_bytes> buffer{};
  const ssize_t count = recv(stranger.socket.get(), buffer.data(),
                             greeting_bytes - stranger.received.size(), MSG_DONTWAIT);
  if (count <= 0) return count == 0 || errno != EAGAIN;
  stranger.received.append(buffer.data(), static_cast<std::size_t>(count));
  if (stranger.received.size() < 2 * word_bytes) return false;

  const std::string_view hello = std::string_view(stranger.received).substr(word_bytes);
  if (first_word(hello) != protocol_version) {
    refuse(stranger.socket, reason::other_version(first_word(hello)));
  } else if (first_word(stranger.received) != hello_bytes) {
    refuse(stranger.socket, reason::garbled);
  } else if (hello.size() < hello_bytes) {
    return false;
  } else if (const auto key = check_hello(hello, name_, options_.keys);
             key && options_.admit(*key)) {
    options_.on_link(adopt(loop_, std::move(stranger.socket)), *key);
  } else {
    refuse(stranger.socket, key_refused);
  }
  return true;
}

}  // namespace tuned::net
