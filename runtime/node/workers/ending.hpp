#pragma once

#include <string>
#include <tuned/error.hpp>

#include "runtime/process/launcher/spawner.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// What else a node may know of how a worker has ended.
struct Evidence {
  std::string backtrace;
  std::string missing_folders;  ///< As in WorkerSetup.
  bool was_late = false;        ///< It was killed since it took too long to wrap up.
};

/// Says how a worker ended, in a phrase that follows its name. `cpu_level` is the node's.
[[nodiscard]] proto::Ending describe_exit(const Exit& exit, const std::string& error_tail,
                                          const std::string& cpu_level,
                                          const Evidence& evidence = {});

/// The ending of a worker that never got to work, which is no fault of that work.
[[nodiscard]] proto::Ending failed_start(const Error& error);

}  // namespace tuned::runtime
