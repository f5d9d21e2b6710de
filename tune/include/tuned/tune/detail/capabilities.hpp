// How the kinds of trainable differ. The tuner asks what one can do, and never which kind it is.
#pragma once

#include <string_view>

namespace tuned::tune::detail {

/// The parts of messages that depend on how the user has written the search.
struct Wording {
  std::string_view trainable = "trainable";
  std::string_view accept_earlier = "The option accept_earlier";
  std::string_view stale_source = "another run";  ///< Where it may load a stale result from.
  std::string_view how_to_save = "Pass `save` to report(), or give the class save() and load().";
};

struct Capabilities {
  bool restores = true;  ///< It can start from a checkpoint.
  /// It ends its own work at `trial_timeout` and `time_budget`, and then gathers its files.
  bool enforces_time_limits = false;
  /// It gives a failed run the `failure_value`, and counts those in the metric "failed_runs".
  bool scores_failed_runs = false;
  /// The user's code runs in another process, so a system error in the worker is not the user's.
  bool isolates_user_code = false;
  Wording wording{};
};

constexpr Capabilities command_capabilities{
    .enforces_time_limits = true,
    .scores_failed_runs = true,
    .isolates_user_code = true,
    .wording = {
        .trainable = "command",
        .accept_earlier = "--accept-earlier",
        .stale_source = "the search file's folder",
        .how_to_save = "Let the command save to {checkpoint_dir} before it prints the metric."}};

}  // namespace tuned::tune::detail
