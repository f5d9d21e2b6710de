#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuned/tune/space.hpp>
#include <vector>

#include "tune/space/expression.hpp"

namespace tuned::config {

/// Tells from their conditions which parameters can have a value together; if unsure, they can. A
/// name that the space lacks always has a value.
class ParameterPresence {
 public:
  /// `space` must outlive it.
  explicit ParameterPresence(const tune::Space& space);

  [[nodiscard]] bool may_be_absent(const std::string& name) const;
  [[nodiscard]] bool may_come_without(const std::string& name, const std::string& other) const;
  [[nodiscard]] bool may_come_with(const std::string& name, const std::string& other) const;

 private:
  /// Keyed by the parameter that each condition tests.
  using Conditions = std::multimap<std::string, const tune::Domain*>;

  struct Needs {
    Conditions conditions;
    std::set<std::string> expressions;
  };

  /// The conditions that hold where `name` has a value: its own, and those of its parents.
  [[nodiscard]] Needs needs_of(const std::string& name) const;
  /// Whether `name` has a value at some point at which `other` has one, or has none. It tries all
  /// values of their ancestors, and is unset where those are too many.
  [[nodiscard]] std::optional<bool> tried_out(const std::string& name, const std::string& other,
                                              bool has_other) const;
  /// Enough values of `name` to cover every case that `conditions` can tell apart.
  [[nodiscard]] std::vector<tune::Value> values_meeting(const Conditions& conditions,
                                                        const std::string& name,
                                                        const tune::Domain& further) const;

  tune::detail::Domains domains_;
};

}  // namespace tuned::config
