#pragma once

#include <map>
#include <string>
#include <tuned/tune/space.hpp>
#include <vector>

namespace tuned::config {

/// Which parameters can have a value together, by their conditions. In doubt, they can. A name that
/// the space lacks always has a value.
class ParameterPresence {
 public:
  /// `space` must outlive it.
  explicit ParameterPresence(const tune::Space& space);

  [[nodiscard]] bool may_be_absent(const std::string& name) const;
  [[nodiscard]] bool may_come_without(const std::string& name, const std::string& other) const;
  [[nodiscard]] bool may_come_with(const std::string& name, const std::string& other) const;

 private:
  /// By the parameter that they are about.
  using Conditions = std::multimap<std::string, const tune::Domain*>;

  /// All that hold where `name` has a value: its own conditions, and those of what it depends on.
  [[nodiscard]] Conditions conditions_of(const std::string& name) const;
  /// Values of `name` that stand for all, as far as these conditions can tell them apart.
  [[nodiscard]] std::vector<tune::Value> values_meeting(const Conditions& conditions,
                                                        const std::string& name,
                                                        const tune::Domain& further) const;

  std::map<std::string, const tune::Domain*> domains_;
};

}  // namespace tuned::config
