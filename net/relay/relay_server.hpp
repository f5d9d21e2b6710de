#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "net/link.hpp"

namespace tuned::net {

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
  RelayServer(const RelayServer&) = delete;
  RelayServer& operator=(const RelayServer&) = delete;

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
