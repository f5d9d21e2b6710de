#include "tune/storage/files/log_limit.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <tuned/error.hpp>

namespace tuned::tune::detail {

std::uint64_t max_log_bytes() {
  constexpr std::uint64_t least_bytes = 4096;  // Room for a start, an end and the line between.
  const char* const setting = std::getenv("TUNED_MAX_LOG_GIB");
  const std::string_view text = setting != nullptr ? setting : "";
  double gib = 1;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), gib);
  const bool is_in_range = gib > 0 && gib <= 1e6;  // Not for NaN.
  if (!text.empty() && (error != std::errc() || end != text.end() || !is_in_range)) {
    throw Error(ErrorCode::invalid_argument,
                "TUNED_MAX_LOG_GIB must be a number above 0 and up to 1000000, such as 4 or 0.01.");
  }
  return std::max(static_cast<std::uint64_t>(std::ldexp(gib, 30)), least_bytes);
}

}  // namespace tuned::tune::detail
