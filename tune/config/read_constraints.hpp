#pragma once

#include <tuned/tune/results.hpp>
#include <vector>

#include "runtime/config/field.hpp"

namespace tuned::config {

/// Such as `[peak_memory_bytes < 2G, recall >= 0.9]`.
[[nodiscard]] std::vector<tune::Constraint> read_constraints(const Field& field);

}  // namespace tuned::config
