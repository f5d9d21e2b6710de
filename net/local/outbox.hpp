#pragma once

#include <cstddef>
#include <deque>
#include <string>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::net {

/// Writes frames to a Unix socket without waiting, and keeps what does not fit yet.
/// Members that give an int give 0, or the errno after which the stream is broken.
class Outbox {
 public:
  /// Writes the backlog and then this frame, with a copy of `fd` unless that is negative.
  [[nodiscard]] int send(int socket, std::string_view frame, int fd);
  /// Only adds to the backlog.
  void keep(std::string_view frame);
  [[nodiscard]] int flush(int socket);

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

  void append(std::string_view head, std::string_view body, Fd fd);

  std::deque<Piece> pieces_;
  std::size_t bytes_ = 0;
  std::size_t fds_ = 0;
};

}  // namespace tuned::net
