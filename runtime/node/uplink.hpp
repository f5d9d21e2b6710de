#pragma once

#include <caf/scheduled_actor.hpp>
#include <deque>
#include <functional>
#include <tuned/error.hpp>

#include "net/loop.hpp"
#include "runtime/auth/redial.hpp"
#include "runtime/node/host/node_options.hpp"
#include "runtime/node/inventory.hpp"

namespace tuned::runtime {

/// A node's connection to its head, from joining until either side gives up. It reconnects when the
/// link is lost or silent. Only for the node's actor, which passes it the head's messages.
class Uplink {
 public:
  struct Events {
    std::function<proto::Join()> describe;
    std::function<proto::Ping()> status;
    std::function<void()> on_away;
    /// Once. `unavailable` where joining afresh may help.
    std::function<void(const Error&)> on_lost;
  };

  Uplink(caf::scheduled_actor& self, net::Loop& loop, const NodeOptions& options, Events events);
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  ~Uplink();

  /// Sends `message`. While disconnected, it buffers output, and the Inventory restates the rest.
  void tell(proto::ToHead message);
  /// Tells the head the node's status, as it does every second.
  void ping();
  void join();
  /// Call with each message from the head, before the node acts on it.
  void on_order(const proto::FromHead& message);
  void on_down(const net::CloseReason& reason);

  [[nodiscard]] bool is_away() const { return redial_.is_away(); }

 private:
  void dial();
  void say_hello();
  void on_greeted();
  void on_second();
  void give_up(const Error& error);

  caf::scheduled_actor& self_;
  net::Loop& loop_;
  const NodeOptions& options_;
  Events events_;
  caf::actor head_;
  Redial redial_;
  Inventory inventory_;
  std::deque<proto::ToHead> kept_output_;
  std::size_t kept_bytes_ = 0;
  bool has_given_up_ = false;
  std::uint32_t timeout_s_ = 0;
  std::uint32_t silent_s_ = 0;
  net::Loop::TimerId dial_timer_ = 0;
  net::Loop::TimerId second_timer_ = 0;
};

}  // namespace tuned::runtime
