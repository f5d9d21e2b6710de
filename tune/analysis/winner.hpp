// What the files of the best-ranked trial say about naming it as the winner.
#pragma once

#include <filesystem>
#include <string>
#include <tuned/tune/results.hpp>
#include <vector>

namespace tuned::tune::detail {

/// Why that trial of the experiment in `dir` must not be named as best, or nothing. Where the
/// best-ranked trial is refused there is no winner, and every output that names one asks this.
[[nodiscard]] std::string refusal_of(const std::filesystem::path& dir, int trial_id,
                                     bool is_cut_short);

/// A warning where `winner` was cut short and lacks what its program saves at its end; or nothing.
[[nodiscard]] std::string lost_model_warning(const TrialResult& winner,
                                             const std::vector<TrialResult>& trials);

/// A note where `winner` ran on after its scored iteration, and may have overwritten its model.
[[nodiscard]] std::string later_model_remark(const TrialResult& winner);

}  // namespace tuned::tune::detail
