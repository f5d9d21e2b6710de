#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "net/link.hpp"

namespace tuned::net {

// What the two ends of a relayed link send each other, and how much may be in flight.

/// The first byte of each piece.
enum class PieceKind : char {
  part = 'P',     ///< Part of a frame; more follows.
  last = 'L',     ///< A frame's end, or all of it.
  credit = 'C',   ///< A word: the cost of the pieces that have been read since the last credit.
  refusal = 'R',  ///< The relay's reason for ending the link: its user is over their quota.
};

/// Including the PieceKind byte.
constexpr std::size_t max_piece_bytes = std::size_t{256} << 10U;
/// The flow-control window: the total cost_of_piece() that an end may send without credit.
constexpr std::size_t relay_window_bytes = std::size_t{8} << 20U;

/// An upper bound on the memory that a piece takes in any queue, even an empty piece.
[[nodiscard]] constexpr std::size_t cost_of_piece(std::size_t bytes) { return bytes + 256; }

/// Joins two processes that cannot reach each other, once both have dialled this one.
///
/// A caller's first frame is the public key of the listener that it wants. That listener is asked,
/// by other means, to dial in with a key made for the occasion: a pass. The caller then gets an
/// empty frame, and from there on each side gets the other's frames, which are the pieces of a
/// RelayedLink. For its loop's thread only, apart from expects().
class RelayServer {
 public:
  struct Invitation {
    Key caller;
    Key listener;
    KeyPair pass;
  };
  /// Asks the listener to dial in. Repeated, with backoff, until it has or refuse() is called.
  using Invite = std::function<void(const Invitation&)>;
  /// The bytes that one relayed call has queued here, in both directions.
  struct Backlog {
    Key caller;
    std::size_t bytes = 0;
    std::function<void(std::string_view why)> end;  ///< The caller's link ends as `over_limit`.
  };

  RelayServer(Loop& loop, Invite invite) : loop_(loop), invite_(std::move(invite)) {}

  void on_caller(const std::shared_ptr<Link>& link, const Key& key);
  /// Refuses a caller: sends `why` as the first frame, which ends its link as `over_limit`.
  static void turn_away(Link& link, std::string_view why) {
    link.send(why, Flush::now);
    link.close();
  }
  /// Whether `key` is the public key of a pass that has not been used.
  [[nodiscard]] bool expects(const Key& key) const;
  void on_listener(const std::shared_ptr<Link>& link, const Key& pass);
  void refuse(const Key& pass);
  /// Ends all calls that were made with the key `caller`.
  void cut_off(const Key& caller);
  /// One for each call that has queued bytes.
  [[nodiscard]] std::vector<Backlog> backlogs();
  /// Ends every call. It must come before the loop or this object is destroyed.
  void close();

 private:
  struct Call;

  void on_caller_frame(const std::shared_ptr<Call>& call, std::string_view bytes);
  void invite(const std::shared_ptr<Call>& call, Loop::Clock::duration again_after);
  [[nodiscard]] std::shared_ptr<Call> take_waiting(const Key& pass);
  void hang_up(const std::shared_ptr<Call>& call);

  Loop& loop_;
  Invite invite_;
  std::set<std::shared_ptr<Call>> calls_;
  mutable std::mutex mutex_;
  std::map<Key, std::shared_ptr<Call>> waiting_;  ///< By pass. Guarded by the mutex.
};

/// The listener's side of a call: dials the RelayServer at `relay` with the secret key of a pass.
/// The link is never a local one, since no file descriptor could reach the caller.
[[nodiscard]] std::shared_ptr<Link> answer_call(Loop& loop, const Endpoint& relay, const Key& pass);

}  // namespace tuned::net
