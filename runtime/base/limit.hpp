#pragma once

#include <tuned/error.hpp>

#include "net/limit.hpp"

namespace tuned::runtime {

using net::Limit;

/// As it is set now. Throws `invalid_argument` for a setting that makes no sense.
[[nodiscard]] inline std::uint64_t value_of(const Limit& limit) {
  if (const std::optional<std::uint64_t> value = limit.read()) return *value;
  throw Error(ErrorCode::invalid_argument, limit.fault());
}

}  // namespace tuned::runtime
