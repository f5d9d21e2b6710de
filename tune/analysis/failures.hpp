#pragma once

#include <string>
#include <string_view>
#include <tuned/tune/results.hpp>
#include <vector>

namespace tuned::tune::detail {

/// Such as "trial 12 on gpu-2 " and then `phrase`.
[[nodiscard]] std::string trial_error(const TrialResult& trial, std::string_view phrase);

/// How many trials failed, with one whole error of the commonest kind; nothing where none did.
[[nodiscard]] std::string commonest_error(const std::vector<TrialResult>& trials);

/// A key that is equal for errors that differ only in trial, numbers and quoted output.
[[nodiscard]] std::string kind_of_error(const TrialResult& trial);

/// Whether all of a command's runs were scored by its `failure_value`.
[[nodiscard]] bool has_only_failed_runs(const TrialResult& trial, Score score);

}  // namespace tuned::tune::detail
