#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>
#include <zmq.hpp>

#include "net/link.hpp"

namespace tuned::net {

/// The first byte of each message.
enum class Kind : char {
  hello = 'H',   ///< The dialler's first, with its protocol version.
  frame = 'F',   ///< One of a Link's frames.
  frames = 'S',  ///< Several, each after its length.
  filler = '-',  ///< To be ignored.
  bye = 'B',     ///< The last, with the reason.
};

/// A ZeroMQ socket and its monitor, read on a Loop and written by any thread.
class TcpSocket : public std::enable_shared_from_this<TcpSocket> {
 public:
  TcpSocket(Loop& loop, zmq::socket_type type, bool heartbeats);
  TcpSocket(const TcpSocket&) = delete;
  TcpSocket& operator=(const TcpSocket&) = delete;
  virtual ~TcpSocket();

  /// For any thread. The loop keeps the socket alive from here until stop().
  void start();
  /// For any thread. `peer` is empty for a dialler. False where the peer is gone.
  bool send(const std::string& peer, zmq::message_t message, Flush flush = Flush::now);
  /// For any thread: the link to `peer` will send nothing more.
  void release(const std::string& peer);

  [[nodiscard]] static zmq::message_t compose(Kind kind, std::string_view body = {});

 protected:
  struct Event {
    std::uint16_t what = 0;  ///< A ZMQ_EVENT_*.
    std::uint32_t value = 0;
  };
  struct Arrival {
    std::string peer;
    zmq::message_t message;

    [[nodiscard]] Kind kind() const { return Kind{message.to_string_view().front()}; }
    [[nodiscard]] std::string_view body() const { return message.to_string_view().substr(1); }
    [[nodiscard]] bool has_frames() const {
      return kind() == Kind::frame || kind() == Kind::frames;
    }
  };

  // On the loop's thread. A turn is some events, then some arrivals, and then its end.
  virtual void on_event(Event event) = 0;
  virtual void on_arrival(Arrival arrival) = 0;
  /// `is_dry`: the socket was read empty, so all that preceded the events has been passed on.
  virtual void on_turn_end(bool is_dry) = 0;
  virtual void on_release(const std::string& peer) = 0;

  /// For the loop's thread. What was sent still leaves in the background.
  void stop();
  /// Also waits until the port is free.
  void stop_and_unbind();
  /// For any thread.
  void schedule_turn();

  /// Only before start().
  [[nodiscard]] zmq::socket_t& socket() { return socket_; }
  [[nodiscard]] Loop& loop() const { return loop_; }
  template <class Derived>
  [[nodiscard]] std::shared_ptr<Derived> shared() {
    return std::static_pointer_cast<Derived>(shared_from_this());
  }

 private:
  void take_turn();
  void leave_loop();
  // With the mutex held.
  void schedule_locked();
  void close_locked();
  std::vector<Event> read_events();
  bool read_arrivals(std::vector<Arrival>& arrivals);

  Loop& loop_;
  bool is_router_;
  std::vector<int> watched_;
  std::mutex mutex_;  // Guards the rest.
  zmq::socket_t socket_;
  zmq::socket_t monitor_;
  bool scheduled_ = false;
  bool has_sent_ = false;  ///< Since the last turn.
};

}  // namespace tuned::net
