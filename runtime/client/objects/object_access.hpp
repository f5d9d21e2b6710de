// What dependent work and stored results need of objects.
#pragma once

#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/error.hpp>

#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

/// Whether a fetch that failed with `error` has found the object gone.
[[nodiscard]] inline bool means_lost(const Error& error) {
  return error.code() == ErrorCode::unavailable || error.code() == ErrorCode::not_found;
}

/// From detail::fetch_argument(), and so before the user's function has begun.
struct LostArgument : Error {
  LostArgument(const Error& error, std::string object) : Error(error), id(std::move(object)) {}
  std::string id;
};

[[nodiscard]] const proto::ObjectRef& ref_of(const detail::ObjectHandle& object);
/// Fetches it from the store in which it was put, and not by way of the home store. Throws Error.
void fetch_directly(detail::ObjectHandle& object);

}  // namespace tuned::runtime
