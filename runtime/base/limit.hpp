#pragma once

#include <tuned/error.hpp>

#include "net/limit.hpp"

namespace tuned::runtime {

using net::Limit;

/// The seconds that a trial gets after its last iteration, and any worker for its actor's
/// destructor and for its exit handlers.
constexpr Limit wrap_up_limit{"TUNED_MAX_WRAP_UP_S", 1800, 31'536'000};

/// Reads the limit's variable now. Throws `invalid_argument` where its value is invalid.
[[nodiscard]] inline std::uint64_t value_of(const Limit& limit) {
  if (const std::optional<std::uint64_t> value = limit.read()) return *value;
  throw Error(ErrorCode::invalid_argument, limit.fault());
}

}  // namespace tuned::runtime
