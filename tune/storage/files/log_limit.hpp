#pragma once

#include <cstdint>
#include <string_view>

namespace tuned::tune::detail {

/// Stands between the start and the end of a log that was too long.
constexpr std::string_view log_was_cut =
    "\n[tuned: this log grew past TUNED_MAX_LOG_GIB, so its middle is left out]\n";

/// For each of a trial's two logs, as this process's environment sets it. Throws Error.
[[nodiscard]] std::uint64_t max_log_bytes();

}  // namespace tuned::tune::detail
