#pragma once

#include <map>
#include <string>

#include "tune/proto/tune.pb.h"

namespace tuned::tune::detail {

/// What all trials of a run keep to, such as a metric's unit. The first proposal for a key stands.
class Conventions {
 public:
  /// Whether it is the first, and so now stands.
  bool propose(const proto::Convention& proposal) {
    return !proposal.value().empty() && values_.emplace(proposal.key(), proposal.value()).second;
  }

  /// With an empty value where none stands.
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
