#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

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

 private:
  std::map<std::string, std::optional<proto::WorkerPlace>> workers_;
  std::deque<proto::WorkerExited> exits_;
  std::set<std::string> scopes_;
};

}  // namespace tuned::runtime
