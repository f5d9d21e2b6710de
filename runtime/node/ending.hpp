#pragma once

#include <string>
#include <tuned/error.hpp>

#include "runtime/process/spawner.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Says how a worker ended, in a phrase that follows its name. `cpu_level` is the node's.
[[nodiscard]] proto::Ending describe_exit(const Exit& exit, const std::string& error_tail,
                                          const std::string& cpu_level);

/// The ending of a worker that never got to work, which is no fault of that work.
[[nodiscard]] proto::Ending failed_start(const Error& error);

}  // namespace tuned::runtime
