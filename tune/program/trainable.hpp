#pragma once

#include <tuned/tune/trainable.hpp>

#include "runtime/extension/shipped_files.hpp"
#include "tune/program/arguments/spec.hpp"

namespace tuned::program {

constexpr tune::detail::Capabilities capabilities{
    .enforces_time_limits = true,
    .scores_failed_runs = true,
    .isolates_user_code = true,
    .wording = {
        .trainable = "command",
        .accept_earlier = "--accept-earlier",
        .stale_source = "the search file's folder",
        .how_to_save = "Let the command save to {checkpoint_dir} before it prints the metric."}};

/// Each trial runs the command once for each of `runs`. With none, it runs it once, and each line
/// that holds the metric is an iteration.
[[nodiscard]] tune::detail::Recipe recipe(const Spec& spec, const std::vector<Run>& runs,
                                          runtime::NamedPaths files);

}  // namespace tuned::program
