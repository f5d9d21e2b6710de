// What the chaos test and its programs agree on.
#pragma once

#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include "tests/system/hosts/whole_file.hpp"

namespace tuned::testing::chaos {

/// So many trials run at once. They are a wave, and the search is one wave after another.
inline constexpr int width = 4;
inline constexpr int iterations = 9;

/// A file in each node's home with a number: how many steps the search may have taken. A step is an
/// iteration of each trial of a wave.
inline constexpr const char* allowance_file = "allowance";

inline void await_allowance(int step) {
  const char* home = std::getenv("HOME");
  const auto file = std::filesystem::path(home != nullptr ? home : "") / allowance_file;
  while (std::strtol(read_file(file).c_str(), nullptr, 10) < step) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace tuned::testing::chaos
