#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

namespace tuned {

/// Amounts may be fractions, and are counted in ten-thousandths.
struct Resources {
  std::optional<double> cpus{};  ///< Unset: 1 for a task or a trial, otherwise 0.
  double gpus = 0;               ///< A whole number, or a fraction of one device.
  std::uint64_t memory_bytes = 0;
  std::map<std::string, double> custom{};
};

}  // namespace tuned
