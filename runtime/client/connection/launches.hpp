#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/code/own_code.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/extension/shipped_files.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// A proto::Launch whose files are all in the cluster.
struct ShippedLaunch {
  std::string id;
  std::string bytes;
  proto::Platform needs;
};

struct Runnable {
  std::shared_ptr<const ShippedLaunch> launch;
  std::vector<proto::Function> functions;
};

/// Ships code, files and environment to the cluster, and caches the result until they change.
class Launches {
 public:
  /// For any thread. Blocks while it uploads what is new. Missing `more_files` are left out. Throws
  /// Error.
  [[nodiscard]] Runnable prepare(const detail::Context& context,
                                 std::span<const detail::AnyFunction> functions, const Env& env,
                                 const NamedPaths& more_files = {});

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const ShippedLaunch>> known_;
  std::vector<std::shared_ptr<const Shipment>> offered_;
};

/// Pins the launch's files in their store for a detached actor that is about to be spawned, since
/// it may outlive the job. Throws Error.
void keep_for_detached(detail::Connection& connection, const proto::Spawn& spawn);

}  // namespace tuned::runtime
