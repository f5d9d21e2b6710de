#pragma once

#include <map>
#include <string>
#include <tuned/env.hpp>
#include <vector>

#include "runtime/extension/environment.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// Among a node's own variables: the devices that it offers, in the form of CUDA_VISIBLE_DEVICES.
/// No worker gets it.
inline constexpr const char* offered_gpus_variable = "TUNED_NODE_GPUS";

/// What workers see of a node's own variables: never TUNED_*, nor what `hide_patterns` match.
[[nodiscard]] Variables visible_variables(const Variables& node,
                                          const std::vector<std::string>& hide_patterns);

/// Whether users other than the admin get this variable of a node: it describes the host, or is a
/// search path.
[[nodiscard]] bool is_public_variable(std::string_view name);
[[nodiscard]] Variables public_variables(const Variables& node);

/// Patterns for the names that usually hold secrets, in either case.
[[nodiscard]] std::vector<std::string> default_hidden();

/// All that a private cluster's node takes from its program: PATH and the host's variables.
[[nodiscard]] Variables host_variables(const Variables& variables);

/// Later members win.
struct EnvironmentLayers {
  Variables node;
  Variables inherited;  ///< Its PATH and LD_LIBRARY_PATH go in front of the node's.
  Variables declared;
  Variables defaults;
  Variables vars;
  Variables hook;
  Variables runtime;
  double cpus = 0;  ///< For OMP_NUM_THREADS, where no layer sets it.
};

/// The node's own part of a worker's environment.
struct NodeEnvironment {
  std::string name;
  Variables own;  ///< Those that workers start from.
  Variables declared;
};

/// The layers of the worker that `order` starts. `created` is from the order's launch.
[[nodiscard]] EnvironmentLayers layers_of(const NodeEnvironment& node,
                                          const proto::Environment& created,
                                          const proto::StartWorker& order);
[[nodiscard]] Variables compose(const EnvironmentLayers& layers);
/// For each variable of compose(), the last layer that has it.
[[nodiscard]] std::map<std::string, EnvLayer> origins(const EnvironmentLayers& layers);

}  // namespace tuned::runtime
