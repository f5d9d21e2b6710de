#pragma once

#include <map>
#include <string>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// Values that all trials of a run share, such as a metric's unit. A key's first proposal wins.
class Conventions {
 public:
  /// Returns whether the proposal is the first for its key, and so is adopted.
  bool propose(const proto::Convention& proposal) {
    return !proposal.value().empty() && values_.emplace(proposal.key(), proposal.value()).second;
  }

  /// The value is empty where none was proposed.
  [[nodiscard]] proto::Convention at(const std::string& key) const {
    proto::Convention convention;
    convention.set_key(key);
    if (const auto found = values_.find(key); found != values_.end())
      convention.set_value(found->second);
    return convention;
  }

  void add_to(proto::Begin& begin) const {
    for (const auto& entry : values_) *begin.add_conventions() = at(entry.first);
  }

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace tuned::tune::detail
