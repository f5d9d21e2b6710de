#pragma once

#include <tuned/tune/trainable.hpp>

#include "runtime/extension/shipped_files.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::program {

/// Each trial runs the command once for each of `runs`. With none, it runs it once, and each line
/// that holds the metric is an iteration.
[[nodiscard]] tune::detail::Recipe recipe(const Spec& spec, const std::vector<Run>& runs,
                                          runtime::NamedPaths files);

}  // namespace tuned::program
