// The line of a search file that selects one reading of the output.
#pragma once

#include <string>

#include "tune/command/source.hpp"

namespace tuned::command {

/// A `metric` or `parse` line that reads `wanted`, and not `other`. Empty where none is found.
[[nodiscard]] std::string selector(const std::string& metric, const Mention& wanted,
                                   const Mention& other);

/// Quotes both, each with its selector.
[[nodiscard]] std::string two_readings(const std::string& metric, const Mention& first,
                                       const Mention& second);

}  // namespace tuned::command
