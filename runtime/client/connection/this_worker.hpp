#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <tuned/env.hpp>
#include <utility>
#include <vector>

#include "net/link.hpp"
#include "runtime/client/connection/call_server.hpp"
#include "runtime/client/connection/handle_exchange.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

/// What a worker process knows of itself.
class ThisWorker {
 public:
  /// Null in a program that a person started. The first call waits for the node's instructions; it
  /// may come from a static initializer, or from a thread that one started.
  [[nodiscard]] static ThisWorker* get();

  [[nodiscard]] const proto::WorkerSetup& setup() const { return setup_; }
  [[nodiscard]] const Variables& variables_at_start() const { return variables_at_start_; }
  /// The variables that came from the worker's creator.
  [[nodiscard]] const Variables& given_variables() const { return given_variables_; }

  /// Owns what the worker makes: its own scope, or that of the session that it serves.
  [[nodiscard]] std::string scope() const;
  void enter_scope(std::string scope);

  [[nodiscard]] HandleExchange& handles() { return handles_; }

  /// Throws on the main thread while static initializers run. They run in every worker, so each
  /// worker would start, and wait for, yet another.
  void check_may_start_work() const;

  // For the main thread, once the initializers are done.

  void begin_serving() { serving_ = true; }
  [[nodiscard]] net::Loop& loop() { return loop_; }
  void tell_node(const proto::FromWorker& message);
  [[nodiscard]] bool told_to_stop() const { return told_to_stop_; }
  /// Takes the passes of the callers that wait for this worker at the head's relay.
  [[nodiscard]] std::vector<net::Key> take_passes() { return std::exchange(passes_, {}); }
  /// Whether the node has asked, since the last check, that all calls in the links be read.
  [[nodiscard]] bool take_order_to_read() { return std::exchange(told_to_read_, false); }
  [[nodiscard]] bool told_to_drain() const { return told_to_drain_; }
  [[nodiscard]] std::string take_constructor_arguments() { return std::move(arguments_); }
  /// For an actor's constructor. `server` then gets the calls, in place of methods.
  void serve_with(std::unique_ptr<CallServer> server) { server_ = std::move(server); }
  /// Null in most workers.
  [[nodiscard]] CallServer* server() const { return server_.get(); }

 private:
  ThisWorker();

  HandleExchange handles_;
  net::Loop loop_;
  std::shared_ptr<net::Link> node_;
  proto::WorkerSetup setup_;
  std::string arguments_;
  Variables variables_at_start_;
  Variables given_variables_;
  std::vector<net::Key> passes_;
  bool told_to_stop_ = false;
  bool told_to_read_ = false;
  bool told_to_drain_ = false;
  std::atomic<bool> serving_ = false;
  mutable std::mutex mutex_;
  std::string scope_;
  std::unique_ptr<CallServer> server_;
};

/// Flushes the standard streams and ends the process at once, without its exit handlers.
[[noreturn]] void end_worker(int status);

}  // namespace tuned::runtime
