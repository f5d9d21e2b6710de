// A process's connection to a cluster, and the scope in which it works.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/env.hpp>

namespace tuned::detail {

struct Context {
  std::shared_ptr<Connection> connection;
  /// Owns what is made through this context. Empty: the scope that the process is in at the time.
  std::string scope;
  std::string name_space;
  std::optional<Env> defaults;
};

}  // namespace tuned::detail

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

  /// While the result lives, the calling thread does nothing but wait for the scope's work. A
  /// worker lends its CPUs meanwhile, and the head can find deadlocks.
  [[nodiscard]] std::shared_ptr<const void> block() const;

  /// What is made through this belongs to the scope, whose id is its `scope`.
  [[nodiscard]] const detail::Context& context() const { return context_; }

 private:
  detail::Context context_;
};

}  // namespace tuned::runtime
