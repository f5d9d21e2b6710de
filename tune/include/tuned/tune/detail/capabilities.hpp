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
  bool restores = true;  ///< It can start from a checkpoint, unlike a class without load().
  /// It ends its own work at `trial_timeout` and `time_budget`, and then gathers its files.
  bool enforces_time_limits = false;
  /// It gives a failed run the `failure_value`, and counts those in the metric "failed_runs".
  bool scores_failed_runs = false;
  /// The user's code runs in another process, so a system error in the worker is not the user's.
  bool isolates_user_code = false;
  /// It ends a run once its trial cannot win, and so is told the best value.
  bool caps_runs = false;
  Wording wording{};
};

}  // namespace tuned::tune::detail
