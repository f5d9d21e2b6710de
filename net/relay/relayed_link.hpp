#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "net/loop_link.hpp"

namespace tuned::net {

/// One end of a link through a RelayServer. Frames travel in pieces, with only a window of them in
/// flight, so a slow reader slows the other end, and the RelayServer holds little.
///
/// The link to the RelayServer, the leg, belongs to another loop: credit has to be read while this
/// end's own loop stands still, as a worker's does during a call.
class RelayedLink final : public LoopLink {
 public:
  enum class Side {
    caller,  ///< Its first frame is the RelayServer's empty one.
    listener,
  };

  RelayedLink(Loop& loop, Side side, Loop& leg_loop, std::shared_ptr<Link> leg)
      : LoopLink(loop),
        leg_loop_(leg_loop),
        leg_(std::move(leg)),
        is_joined_(side != Side::caller) {}
  RelayedLink(const RelayedLink&) = delete;
  RelayedLink& operator=(const RelayedLink&) = delete;
  ~RelayedLink() override { leg_->close(); }

  void send(std::string_view bytes, Flush flush) override;
  void send_with_fd(std::string_view bytes, int fd) override;
  bool drain(std::chrono::milliseconds limit) override;
  [[nodiscard]] bool is_local() const override { return false; }

 private:
  void begin_receiving() override;
  void shut() override;
  /// On the leg's loop.
  void on_piece(std::string_view piece);
  /// On its own loop.
  void read_piece(std::string_view piece);

  // With the mutex held.
  void send_what_fits(Flush flush);
  void break_off(CloseReason why);

  Loop& leg_loop_;
  const std::shared_ptr<Link> leg_;

  std::mutex mutex_;  // Guards the next seven.
  std::condition_variable has_sent_;
  std::deque<std::string> unsent_;
  // Sums of cost_of_piece().
  std::size_t unsent_cost_ = 0;
  std::size_t uncredited_cost_ = 0;
  std::size_t received_cost_ = 0;  ///< For which no credit has been given.
  bool is_joined_;
  bool is_broken_ = false;

  std::string frame_;  ///< Its parts so far.
  std::size_t read_cost_ = 0;
};

/// Dials the RelayServer at `relay`, and asks it for the listener with the key `wanted`.
[[nodiscard]] std::shared_ptr<Link> place_call(Loop& loop, const Endpoint& relay,
                                               const KeyPair& self, const Key& wanted);

}  // namespace tuned::net
