#pragma once

#include <cstddef>
#include <string>
#include <tuned/error.hpp>

#include "runtime/proto/amounts.hpp"

namespace tuned::runtime {

constexpr std::size_t max_call_bytes = std::size_t{256} << 20U;

[[nodiscard]] inline Error too_large(const std::string& what, std::size_t bytes) {
  return {ErrorCode::limit_exceeded, "a call's " + what + " may take up to " +
                                         describe_bytes(max_call_bytes) + ", not " +
                                         describe_bytes(bytes) + ". Use put(), and pass the Ref."};
}

inline void check_arguments(const std::string& arguments) {
  if (arguments.size() > max_call_bytes) throw too_large("arguments", arguments.size());
}

}  // namespace tuned::runtime
