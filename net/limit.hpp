#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace tuned::net {

/// A limit that an environment variable can change.
struct Limit {
  const char* variable;
  std::uint64_t usual;
  std::uint64_t most;

  /// Nothing where the variable holds anything but a number from 1 to `most`.
  [[nodiscard]] std::optional<std::uint64_t> read() const {
    const char* const set = std::getenv(variable);
    const std::string_view text = set != nullptr ? set : "";
    if (text.empty()) return usual;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    const bool fits = error == std::errc() && end == text.end() && number >= 1 && number <= most;
    return fits ? std::optional(number) : std::nullopt;
  }

  /// The error message for when read() returns nothing.
  [[nodiscard]] std::string fault() const {
    return std::string(variable) + " must be a whole number from 1 to " + std::to_string(most) +
           ".";
  }
};

/// Limits one call's arguments or result. At most 1000, since a frame's length has 30 bits.
constexpr Limit call_mib_limit{"TUNED_MAX_CALL_MIB", 256, 1000};

}  // namespace tuned::net
