#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// What a node has, for a head that may have missed some of its reports.
class Inventory {
 public:
  void on_order(const proto::FromHead& order);
  /// Whether or not there is a link for it.
  void on_report(const proto::ToHead& report);
  /// All but its `join`.
  [[nodiscard]] proto::Rejoin restate() const;
  /// Those of a node that drains. They follow the Rejoin.
  [[nodiscard]] std::vector<proto::ToHead> open_requests() const;

 private:
  std::map<std::string, std::optional<proto::WorkerPlace>> workers_;
  std::deque<proto::WorkerExited> exits_;
  std::set<std::string> scopes_;
  bool is_draining_ = false;
  bool asks_where_to_move_ = false;
};

}  // namespace tuned::runtime
