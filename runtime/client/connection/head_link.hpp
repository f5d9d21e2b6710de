#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuned/error.hpp>
#include <unordered_map>

#include "net/link.hpp"
#include "runtime/auth/redial.hpp"
#include "runtime/client/connection/open_requests.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// A process's link to the head. It is dialled at first use, so many workers never dial. On a
/// shared cluster it is dialled again when it is lost, and its users notice only a delay. Members
/// are for any thread. Callbacks run in a turn of the loop, holding `mutex`.
class HeadLink {
 public:
  using OnReply = std::function<void(proto::Reply&)>;

  /// The id under which to subscribe to proto::ReferenceNews.
  static constexpr const char* references = "references";

  /// Follows one actor, lease or tunnel, or the nodes.
  struct Subscriber {
    std::function<void(proto::FromHead&)> on_message;
    std::function<void(const Error&)> on_lost;
    /// There is a new link. Only frames of tunnels may have been lost with the old one.
    std::function<void()> on_back{};
  };

  /// A program gives up a head that is away for TUNED_HEAD_TIMEOUT, and throws where that is
  /// malformed. For a worker, its node decides.
  HeadLink(net::Loop& loop, std::recursive_mutex& mutex, net::Endpoint head, net::KeyPair keys,
           bool is_worker);

  /// With Flush::soon it travels with the next message that is flushed, or in a moment.
  void tell(const proto::ToHead& message, net::Flush flush = net::Flush::now);
  /// The reply always comes, if only as a failure.
  void request(proto::ToHead message, OnReply on_reply, net::Flush flush = net::Flush::now);
  /// Waits for the reply. Not while holding `mutex`.
  [[nodiscard]] proto::Reply exchange(proto::ToHead message,
                                      std::optional<std::chrono::seconds> limit);
  /// Likewise, and throws its failure.
  proto::Reply ask(proto::ToHead message, std::optional<std::chrono::seconds> limit = {});

  void subscribe(const std::string& id, Subscriber subscriber);
  void unsubscribe(const std::string& id);
  /// Callbacks for what the head asks of this process. Set them before first use.
  struct Duties {
    std::function<void(const proto::Tunnel&)> accept_tunnel;
    std::function<void(const proto::LostObject&)> find_object;
    std::function<void(const proto::Snapshot&)> snapshot;
    std::function<void()> on_away;
  };
  void take_on(Duties duties) { duties_ = std::move(duties); }

  /// Ends the link, and all that waits on it, with `error`.
  void close(const Error& error);
  [[nodiscard]] bool is_open() const;
  /// Whether the head may come back after a lost link. False in a private cluster.
  [[nodiscard]] bool may_return() const { return !head_.address.empty(); }
  /// Open, but without a link for now.
  [[nodiscard]] bool is_away() const;
  /// How many times the head has been away so far. Under the lock.
  [[nodiscard]] int absences() const { return absences_; }

 private:
  void dial();
  void on_closed(const net::CloseReason& reason);
  void on_greeted();
  void on_frame(std::string_view bytes);
  void on_message(proto::FromHead& message);
  void on_tunnel(proto::FromHead& message);
  void notify(const std::string& id, proto::FromHead& message);
  void fail_waiters();

  net::Loop& loop_;
  std::recursive_mutex& mutex_;
  net::Endpoint head_;
  net::KeyPair keys_;
  std::shared_ptr<net::Link> link_;
  std::size_t posted_messages_ = 0;
  int absences_ = 0;
  Redial redial_;
  OpenRequests open_requests_;
  std::optional<Error> lost_;
  std::uint64_t last_request_ = 0;
  std::unordered_map<std::uint64_t, OnReply> requests_;
  std::unordered_map<std::string, Subscriber> subscribers_;
  Duties duties_;
  std::string last_warning_;
};

}  // namespace tuned::runtime
