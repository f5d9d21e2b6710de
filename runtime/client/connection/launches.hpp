#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/client/connection/context.hpp"
#include "runtime/code/own_code.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/store/files/shipped_files.hpp"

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

/// Ships code and files, and takes the environment, once for as long as they stay the same.
class Launches {
 public:
  /// For any thread. Waits where something is new. Those of `more_files` that are gone are left
  /// out. Throws Error.
  [[nodiscard]] Runnable prepare(const detail::Context& context,
                                 std::span<const detail::AnyFunction> functions, const Env& env,
                                 const NamedPaths& more_files = {});

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const ShippedLaunch>> known_;
  std::vector<std::shared_ptr<const Shipment>> offered_;
};

/// Has the launch's origin keep its files for a detached actor that is about to be spawned, and may
/// outlive the job. Throws Error.
void keep_for_detached(detail::Connection& connection, const proto::Spawn& spawn);

}  // namespace tuned::runtime
