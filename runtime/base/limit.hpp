#pragma once

#include <tuned/error.hpp>

#include "net/limit.hpp"

namespace tuned::runtime {

using net::Limit;

/// Reads the limit's variable now. Throws `invalid_argument` where its value is invalid.
[[nodiscard]] inline std::uint64_t value_of(const Limit& limit) {
  if (const std::optional<std::uint64_t> value = limit.read()) return *value;
  throw Error(ErrorCode::invalid_argument, limit.fault());
}

}  // namespace tuned::runtime
