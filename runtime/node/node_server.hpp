#pragma once

#include <memory>

#include "runtime/node/host/node_options.hpp"

namespace tuned::runtime {

/// A running node: its actor, its store and its workers, which all end with it.
class NodeServer {
 public:
  /// Returns once the head has taken it in. Throws Error.
  explicit NodeServer(NodeOptions options);
  NodeServer(const NodeServer&) = delete;
  NodeServer& operator=(const NodeServer&) = delete;
  ~NodeServer();

  /// Drains the node: it gets no new work, its tasks and trials are asked to leave, its actors
  /// finish their calls, and its objects move. `on_drained` runs on the node's thread, perhaps more
  /// than once, when all that is done, or when there is no head.
  void drain(std::function<void()> on_drained);

  /// The node's name, as the head knows it.
  [[nodiscard]] const std::string& name() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tuned::runtime
