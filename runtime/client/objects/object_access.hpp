// What dependent work and stored results need of objects.
#pragma once

#include <optional>
#include <string>
#include <tuned/detail/bridge.hpp>
#include <tuned/error.hpp>

#include "runtime/proto/worker.pb.h"
#include "runtime/store/client/store_client.hpp"

namespace tuned::runtime {

using StoreList = google::protobuf::RepeatedPtrField<proto::Endpoint>;

/// Precedes the bytes of a Ref that stands for a future among the arguments. Its reader makes sure
/// that the object still exists, while the caller can make it again. No ObjectRef begins so.
constexpr char mark_of_input = 0;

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
/// Brings an object to the home store from the first of `stores` that has it, if one does. Throws
/// only `limit_exceeded`.
[[nodiscard]] std::optional<ObjectBytes> fetch_from_any(detail::Connection& connection,
                                                        const std::string& id,
                                                        const std::string& scope,
                                                        const StoreList& stores);

}  // namespace tuned::runtime
