// The line of a search file that selects one reading of the output.
#pragma once

#include <span>
#include <string>

#include "tune/program/output/headings.hpp"
#include "tune/program/output/source.hpp"

namespace tuned::program {

/// A `metric` or `parse` line that reads `wanted`, and not `other`. Of the `examples` from the same
/// output, it reads those of the same kind and as few others as can be. Empty where none is found.
[[nodiscard]] std::string selector(const std::string& metric, const Mention& wanted,
                                   const Mention& other, std::span<const Mention> examples);

/// Tells the user which `parse` line to write for that.
[[nodiscard]] std::string offer(const Mention& wanted, const Mention& other,
                                std::span<const Mention> examples);

/// The part of a line, or of a mention's, that a message quotes.
[[nodiscard]] std::string start_of(std::string_view line);
[[nodiscard]] std::string excerpt(const Mention& mention);

/// Says that any line with `label` may belong to `section`, with a selector for each choice.
[[nodiscard]] std::string unended_section(const Headings::Unended& section,
                                          const std::string& label);

/// The message for an ambiguity: quotes both mentions, each with its selector.
[[nodiscard]] std::string two_readings(const std::string& metric, const Mention& first,
                                       const Mention& second, std::span<const Mention> examples);

}  // namespace tuned::program
