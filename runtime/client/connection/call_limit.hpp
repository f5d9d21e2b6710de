#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <tuned/error.hpp>

#include "net/limit.hpp"
#include "runtime/base/text.hpp"
#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

/// The default limit on one call's size, and also on the total size of a caller's open calls.
constexpr std::size_t max_call_bytes = net::call_mib_limit.usual << 20U;

/// The error for a call's arguments or result that are over the limit; otherwise nothing.
[[nodiscard]] inline std::optional<Error> too_large(const char* what, std::size_t bytes) {
  constexpr std::size_t mebibyte = std::size_t{1} << 20U;
  if (bytes <= mebibyte) return std::nullopt;  // Small calls do not pay for reading the setting.
  const std::optional<std::uint64_t> limit = net::call_mib_limit.read();
  if (!limit) return Error(ErrorCode::invalid_argument, net::call_mib_limit.fault());
  if (bytes <= *limit * mebibyte) return std::nullopt;
  return Error(ErrorCode::limit_exceeded,
               std::string("a call's ") + what + " may take up to " +
                   describe_bytes(*limit * mebibyte) + ", not " + describe_bytes(bytes) +
                   ". Use put(), and pass the Ref; or raise " + net::call_mib_limit.variable + ".");
}

inline void check_arguments(const std::string& arguments) {
  if (const auto refusal = too_large("arguments", arguments.size())) throw Error(*refusal);
}

}  // namespace tuned::runtime
