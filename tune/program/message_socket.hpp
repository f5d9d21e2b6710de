#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "net/fd.hpp"

namespace tuned::program {

/// This side of the socket on which a command speaks the trial's protocol. No member waits.
class MessageSocket {
 public:
  MessageSocket() = default;
  explicit MessageSocket(net::Fd fd) : fd_(std::move(fd)) {}

  /// -1 once the command has closed its side.
  [[nodiscard]] int fd() const { return fd_.get(); }
  /// Takes in some of what has arrived. False where there is nothing.
  bool receive();
  /// Whether any input is left, even a line without its end.
  [[nodiscard]] bool has_input() const { return start_ < input_.size(); }
  /// Valid until receive(). Throws where a line is too long.
  [[nodiscard]] std::optional<std::string_view> next_line();
  /// Throws where the command leaves its messages unread.
  void send(std::string_view line) const;
  /// The command then reads the end of the file.
  void end_sending() const;

 private:
  net::Fd fd_;
  std::string input_;
  std::size_t start_ = 0;     ///< Of the next line.
  std::size_t searched_ = 0;  ///< That line does not end before this place.
};

}  // namespace tuned::program
