#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Records a node's workers and scopes, to restate them to the head after a reconnection.
class Inventory {
 public:
  void on_order(const proto::FromHead& order);
  /// Call for every report, even while the head is disconnected.
  void on_report(const proto::ToHead& report);
  /// Builds the Rejoin message, except for its `join` field.
  [[nodiscard]] proto::Rejoin restate() const;
  /// A draining node's requests to resend after the Rejoin.
  [[nodiscard]] std::vector<proto::ToHead> open_requests() const;

 private:
  std::map<std::string, std::optional<proto::WorkerPlace>> workers_;
  std::deque<proto::WorkerExited> exits_;
  std::set<std::string> scopes_;
  bool is_draining_ = false;
  bool asks_where_to_move_ = false;
};

}  // namespace tuned::runtime
