#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "net/loop_link.hpp"
#include "net/tcp/tcp_socket.hpp"

namespace tuned::net {

/// The link to one peer of a TcpSocket.
class TcpLink final : public LoopLink {
 public:
  TcpLink(Loop& loop, std::shared_ptr<TcpSocket> socket, std::string peer);
  TcpLink(const TcpLink&) = delete;
  TcpLink& operator=(const TcpLink&) = delete;
  ~TcpLink() override;

  void send(std::string_view bytes, Flush flush) override;
  void send_with_fd(std::string_view bytes, int fd) override;
  bool drain(std::chrono::milliseconds limit) override;
  [[nodiscard]] bool is_local() const override { return false; }
  [[nodiscard]] std::size_t buffered_bytes() override;

  // From the socket, on the loop's thread.
  void on_frame(zmq::message_t message);
  void on_end(CloseReason why);

 private:
  void begin_receiving() override;
  void shut() override;
  void catch_up();
  void deliver_all(const zmq::message_t& message);
  /// For any thread.
  void break_off(const std::string& why);

  // With the mutex held.
  void write(Kind kind, std::string_view body, Flush flush);
  void gather(std::string_view frame);
  void write_gathered();
  void hand_over(Kind kind, std::string_view body, Flush flush);
  void push_out();
  void say_bye(std::string_view why);

  std::shared_ptr<TcpSocket> socket_;
  std::string peer_;
  /// How many of `sent_bytes_` ZeroMQ is done with. Its messages share this, and outlive the link.
  std::shared_ptr<std::atomic<std::uint64_t>> taken_bytes_;
  std::atomic<bool> peer_gone_ = false;

  std::mutex mutex_;      // Guards the next five.
  std::string gathered_;  ///< The body of a message of Kind::frames.
  bool is_write_posted_ = false;
  std::uint64_t sent_bytes_ = 0;
  std::uint64_t pushed_bytes_ = 0;
  bool said_bye_ = false;
  std::string broken_off_;  ///< Why, if this end did that.

  // What arrived before start().
  std::deque<zmq::message_t> early_;
  std::size_t early_bytes_ = 0;
  std::optional<CloseReason> ending_;
};

}  // namespace tuned::net
