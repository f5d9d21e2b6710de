// Patterns for `parse` that may read one mention of the metric and not another.
#pragma once

#include "tune/command/source.hpp"

namespace tuned::command {

/// From the plainest to the strictest. None is checked, and some may not even compile.
[[nodiscard]] Words patterns_for(const Mention& wanted, const Mention& other);

/// The name as the line has it, without the section or the outer names.
[[nodiscard]] std::string_view label_of(const Mention& mention);

/// Reads `label` in the first line that has it below `heading`; without a heading, in all others.
[[nodiscard]] std::string pattern_below(std::string_view heading, std::string_view label);

}  // namespace tuned::command
