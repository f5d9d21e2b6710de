#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <variant>

#include "net/fd.hpp"
#include "net/local/framing.hpp"
#include "net/local/ring.hpp"

namespace tuned::net {

/// A Unix socket, or a Ring, which takes no descriptors.
using Outlet = std::variant<int, Ring*>;

/// Writes frames without blocking, and queues what does not fit yet. Members that return an int
/// return 0, or the errno that broke the stream.
class Outbox {
 public:
  /// Writes the backlog and then this frame, with a copy of `fd` unless that is negative.
  [[nodiscard]] int send(Outlet outlet, std::string_view frame, int fd);
  [[nodiscard]] int signal(int socket, Signal signal, int fd = -1);
  /// Only adds to the backlog.
  void keep(std::string_view frame);
  [[nodiscard]] int flush(Outlet outlet);

  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  [[nodiscard]] std::size_t fds() const { return fds_; }
  [[nodiscard]] bool empty() const { return bytes_ == 0; }
  void clear();

 private:
  struct Piece {
    std::string bytes;
    std::size_t written = 0;
    Fd fd;  ///< Travels with the first byte.
  };

  int send(Outlet outlet, std::uint32_t flags, std::string_view frame, int fd);
  void append(std::string_view head, std::string_view body, Fd fd);

  std::deque<Piece> pieces_;
  std::size_t bytes_ = 0;
  std::size_t fds_ = 0;
};

}  // namespace tuned::net
