#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "net/local/inbox.hpp"
#include "net/local/outbox.hpp"
#include "net/loop_link.hpp"
#include "net/polling.hpp"

namespace tuned::net {

/// A link over a connected Unix stream socket. Its frames may move to shared-memory Rings; the
/// socket then carries only Signals, and shows when the peer is gone.
class LocalLink final : public LoopLink, public Polled {
 public:
  LocalLink(Loop& loop, Fd socket) : LoopLink(loop), socket_(std::move(socket)) {}

  void send(std::string_view bytes, Flush flush) override { write(bytes, flush, -1); }
  void send_with_fd(std::string_view bytes, int fd) override { write(bytes, Flush::now, fd); }
  bool drain(std::chrono::milliseconds limit) override;
  [[nodiscard]] bool is_local() const override { return true; }
  [[nodiscard]] bool is_within_process() override;
  [[nodiscard]] std::size_t buffered_bytes() override;

  /// Offers the peer shared memory once so many more frames have passed, in either direction.
  void share_memory_after(std::uint32_t frames);

  [[nodiscard]] bool has_input() const override;
  void take_input() override;
  void request_wake_up(bool is_wanted) override;

 private:
  void begin_receiving() override { attend(); }
  void shut() override;
  void write(std::string_view bytes, Flush flush, int fd);

  // With the mutex held.
  void check(int error);
  void break_off(std::string why);
  [[nodiscard]] bool has_backlog() const { return !outbox_.empty() || !ring_outbox_.empty(); }
  void write_backlog();
  void write_ring_backlog();
  void send_wake_up();
  void count_frame();
  /// Unlocks, and posts attend() to the loop if the socket has a backlog.
  void leave_backlog(std::unique_lock<std::mutex> lock);

  // On the loop's thread.
  /// Writes the backlog, and has the loop watch for whatever is still to be done.
  void attend();
  void on_ready(std::uint32_t events);
  void receive();
  void on_signal(const Frame& frame);
  void finish(std::string why);

  std::mutex mutex_;  // Guards this block. Only the loop's thread changes `socket_`.
  Fd socket_;
  Outbox outbox_;
  bool attended_ = false;         ///< The loop will come back to the backlog by itself.
  std::string fault_;             ///< Why writing has ended.
  std::unique_ptr<Rings> rings_;  ///< Set once.
  Outbox ring_outbox_;
  bool writes_ring_ = false;
  bool wake_up_is_kept_ = false;  ///< An unsent Signal::wake_up is in `outbox_`.
  std::atomic<std::uint32_t> frames_until_offer_ = 0;

  Inbox inbox_;
  Inbox ring_inbox_;
  bool reads_ring_ = false;
  std::uint32_t watched_ = 0;
  Loop::TimerId linger_timer_ = 0;
};

}  // namespace tuned::net
