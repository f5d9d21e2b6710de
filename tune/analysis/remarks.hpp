// What a person should know before trusting an experiment's best trial.
#pragma once

#include <string>
#include <string_view>
#include <tuned/tune/setup.hpp>
#include <vector>

#include <tuned/tune/detail/capabilities.hpp>

namespace tuned::tune::detail {

/// The metric of a search from Python that names none. Every report has it, with the value 0.
constexpr std::string_view no_metric = "tuned_no_metric";

/// A warning that some trials are not ranked, or that no setting made a difference; or nothing.
[[nodiscard]] std::string ranking_remark(const std::vector<TrialResult>& trials, const Setup& setup,
                                         const std::optional<Confirmation>& confirmation,
                                         const Wording& wording);

[[nodiscard]] std::string joined_notes(const std::string& first, const std::string& second);

}  // namespace tuned::tune::detail
