// Patterns for `parse` that may read one mention of the metric and not another.
#pragma once

#include "tune/program/output/source.hpp"

namespace tuned::program {

/// From the plainest to the strictest. None is checked, and some may not even compile.
[[nodiscard]] Words patterns_for(const Mention& wanted, const Mention& other);

/// The name as the line has it, without the section or the outer names.
[[nodiscard]] std::string_view label_of(const Mention& mention);

/// Which of the lines below a heading. The second and the last include those under no heading.
enum class Below { first, all_but_the_first, all, none };

/// Reads `label` in those lines.
[[nodiscard]] std::string pattern_below(std::string_view heading, std::string_view label,
                                        Below lines);
/// Whether a user's pattern already says if the lines after a section's first belong to it.
[[nodiscard]] bool says_where_a_section_ends(std::string_view pattern);

}  // namespace tuned::program
