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

/// All that a program or a worker still wants of the head, to be said again on a new link. Either
/// side's last messages may have been lost with the old one.
class OpenRequests {
 public:
  /// Whether it has to go as a request, so that its reply shows that it has arrived.
  [[nodiscard]] static bool must_arrive(const proto::ToHead& message);

  /// Whether or not there is a link for it.
  void on_told(const proto::ToHead& message);
  void on_heard(const proto::FromHead& message);
  /// It no longer follows that actor, lease or watch of the nodes.
  void forget(const std::string& id);
  /// In the order of sending.
  [[nodiscard]] std::vector<proto::ToHead> restate() const;

 private:
  void follow(const std::string& id, const proto::ToHead& message);
  [[nodiscard]] proto::RequestLease* lease(const std::string& id);
  void on_reply(const proto::FromHead& message);

  std::map<std::uint64_t, proto::ToHead> unanswered_;
  /// The latest that have let go of something. A head that has lost power may have forgotten them.
  std::deque<proto::ToHead> releases_;
  /// Of the actors that may have to be started. The head's journal lacks their variables.
  std::map<std::string, proto::Spawn> spawns_;
  std::map<std::uint64_t, proto::ToHead> followed_;  ///< In the order of asking.
  std::unordered_map<std::string, std::uint64_t> places_;
  std::uint64_t last_place_ = 0;
  std::optional<proto::Waiting> waiting_;
};

}  // namespace tuned::runtime
