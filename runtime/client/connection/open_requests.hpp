#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// The requests and subscriptions that a program or worker has open at the head, to be resent on a
/// new link. Either side's last messages may have been lost with the old one.
class OpenRequests {
 public:
  /// Whether `message` must be sent as a request, so that a reply confirms its arrival.
  [[nodiscard]] static bool must_arrive(const proto::ToHead& message);

  /// Records a message for the head, whether or not the link is up.
  void on_told(const proto::ToHead& message);
  void on_heard(const proto::FromHead& message);
  /// Drops the subscription to that actor, lease or watch of the nodes.
  void forget(const std::string& id);
  /// The messages to resend on a new link, in order.
  [[nodiscard]] std::vector<proto::ToHead> restate() const;

 private:
  void follow(const std::string& id, const proto::ToHead& message);
  [[nodiscard]] proto::RequestLease* lease(const std::string& id);
  void on_reply(const proto::FromHead& message);

  std::map<std::uint64_t, proto::ToHead> unanswered_;
  /// The latest closes, removals and kills. A head that has lost power may have forgotten them.
  std::deque<proto::ToHead> releases_;
  /// For actors that the head may have to start again: its journal lacks their variables.
  std::map<std::string, proto::Spawn> spawns_;
  std::map<std::uint64_t, proto::ToHead> followed_;  ///< In the order of asking.
  std::unordered_map<std::string, std::uint64_t> places_;
  std::uint64_t last_place_ = 0;
  std::optional<proto::Waiting> waiting_;
};

}  // namespace tuned::runtime
