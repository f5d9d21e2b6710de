// How a node puts a worker's environment together.
#pragma once

#include <string>
#include <tuned/env.hpp>
#include <vector>

namespace tuned::runtime {

/// What workers see of a node's own variables: never TUNED_*, nor what `hide_patterns` match.
[[nodiscard]] Variables visible_variables(const Variables& node,
                                          const std::vector<std::string>& hide_patterns);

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
  Variables runtime;
  double cpus = 0;  ///< For OMP_NUM_THREADS, where no layer sets it.
};

[[nodiscard]] Variables compose(const EnvironmentLayers& layers);

}  // namespace tuned::runtime
