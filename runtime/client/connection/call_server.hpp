#pragma once

#include <memory>

#include "net/link.hpp"
#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

/// An actor of tuned's own, which takes its calls as they are read and answers them when it can.
/// For the worker's main thread.
class CallServer {
 public:
  CallServer() = default;
  CallServer(const CallServer&) = delete;
  CallServer& operator=(const CallServer&) = delete;
  virtual ~CallServer() = default;

  virtual void on_call(const std::shared_ptr<net::Link>& caller, const proto::Call& call) = 0;
  virtual void on_closed(const net::Link& caller) = 0;
  /// After each turn of the worker's loop.
  virtual void on_turn() = 0;
};

}  // namespace tuned::runtime
