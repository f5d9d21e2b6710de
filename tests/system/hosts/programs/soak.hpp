// What the soak test and its program agree on.
#pragma once

#include <string>

#include "tests/system/hosts/programs/noise.hpp"

namespace tuned::testing::soak {

inline constexpr int trials = 6;
inline constexpr int iterations = 3;

/// Too large to travel inside its Ref.
inline std::string data_of(int experiment) {
  return noise(static_cast<std::uint64_t>(experiment), 64 * 1024);
}

/// What a trial writes at an iteration, which it can know only from its experiment's data.
inline std::string mark(const std::string& data, int trial, int iteration) {
  return std::to_string(std::hash<std::string>()(data)) + '/' + std::to_string(trial) + '/' +
         std::to_string(iteration) + '\n';
}

}  // namespace tuned::testing::soak
