#pragma once

#include <string>

#include "runtime/extension/context.hpp"

namespace tuned::runtime {

/// A scope inside `parent`'s that holds names of its own, as an experiment does. It ends with this
/// object or this process, and frees what it owns: workers, groups, objects and scratch folders.
class Scope {
 public:
  explicit Scope(const detail::Context& parent);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  /// Waits until the head has ended it.
  ~Scope();

  /// Sets the name and place that listings show. For any thread; does not wait.
  void describe(const std::string& name, const std::string& place) const;

  /// What is made through this belongs to the scope, whose id is its `scope`.
  [[nodiscard]] const detail::Context& context() const { return context_; }

 private:
  detail::Context context_;
};

}  // namespace tuned::runtime
