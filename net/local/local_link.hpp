#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "net/local/inbox.hpp"
#include "net/local/outbox.hpp"
#include "net/loop_link.hpp"

namespace tuned::net {

/// A link over a connected Unix stream socket.
class LocalLink final : public LoopLink {
 public:
  LocalLink(Loop& loop, Fd socket) : LoopLink(loop), socket_(std::move(socket)) {}

  void send(std::string_view bytes, Flush flush) override { write(bytes, flush, -1); }
  void send_with_fd(std::string_view bytes, int fd) override { write(bytes, Flush::now, fd); }
  bool drain(std::chrono::milliseconds limit) override;
  [[nodiscard]] bool is_local() const override { return true; }
  [[nodiscard]] bool is_within_process() override;

 private:
  void begin_receiving() override { attend(); }
  void shut() override;
  void write(std::string_view bytes, Flush flush, int fd);

  // With the mutex held.
  void check(int error);
  void break_off(std::string why);

  // On the loop's thread.
  /// Writes the backlog, and has the loop watch for whatever is still to be done.
  void attend();
  void on_ready(std::uint32_t events);
  void receive();

  std::mutex mutex_;  // Guards the next four. Only the loop's thread changes `socket_`.
  Fd socket_;
  Outbox outbox_;
  bool attended_ = false;  ///< The loop will come back to the backlog by itself.
  std::string fault_;      ///< Why writing has ended.

  Inbox inbox_;
  std::uint32_t watched_ = 0;
  Loop::TimerId linger_timer_ = 0;
};

}  // namespace tuned::net
