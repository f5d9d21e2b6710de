#include "tune/program/message_socket.hpp"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <tuned/error.hpp>
#include <utility>

namespace tuned::program {
namespace {

constexpr std::size_t max_message_bytes = std::size_t{16} << 20U;

}  // namespace

bool MessageSocket::receive() {
  if (!fd_) return false;
  std::array<char, std::size_t{64} << 10U> buffer;
  const ssize_t size = ::recv(fd_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR)) fd_ = {};
  if (size <= 0) return false;
  searched_ -= start_;
  input_.erase(0, std::exchange(start_, 0)).append(buffer.data(), static_cast<std::size_t>(size));
  return true;
}

std::optional<std::string_view> MessageSocket::next_line() {
  const std::size_t end = input_.find('\n', searched_);
  if (end == std::string::npos) {
    searched_ = input_.size();
    if (searched_ - start_ <= max_message_bytes) return std::nullopt;
    throw Error(ErrorCode::failed,
                "the command sent a message of over 16 MiB. Write such data to a file.");
  }
  searched_ = end + 1;
  const std::size_t start = std::exchange(start_, searched_);
  return std::string_view(input_).substr(start, end - start);
}

void MessageSocket::send(std::string_view line) const {
  const ssize_t sent = ::send(fd_.get(), line.data(), line.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  // After any other error the command is ending, and its status will say why.
  if (sent == std::ssize(line) || (sent < 0 && errno != EAGAIN)) return;
  throw Error(ErrorCode::failed,
              "the command does not read the answers to its reports. Read a line after each.");
}

void MessageSocket::end_sending() const { ::shutdown(fd_.get(), SHUT_WR); }

}  // namespace tuned::program
