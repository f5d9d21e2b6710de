#pragma once

#include <spdlog/logger.h>

namespace tuned::runtime {

/// The library's own logger, which leaves the program's default one alone. It writes warnings to
/// standard error; the daemons turn it up.
[[nodiscard]] spdlog::logger& log();

}  // namespace tuned::runtime
