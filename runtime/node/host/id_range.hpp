#pragma once

#include <cstdint>
#include <string>

namespace tuned::runtime {

/// An inclusive range of Unix user and group ids.
struct IdRange {
  std::uint32_t first = 0;
  std::uint32_t last = 0;

  [[nodiscard]] bool holds(std::uint64_t id) const { return first <= id && id <= last; }
  [[nodiscard]] std::string text() const {
    return std::to_string(first).append("-").append(std::to_string(last));
  }
};

}  // namespace tuned::runtime
