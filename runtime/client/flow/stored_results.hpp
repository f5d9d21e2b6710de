#pragma once

#include <memory>
#include <string>
#include <tuned/detail/bridge.hpp>

#include "runtime/proto/worker.pb.h"

namespace tuned::runtime {

struct StoredResult;

/// In a worker. Gives `answer` its result, or the failure that takes its place. A large one goes to
/// the node's store, and `holds`, those of the handles in it, are replaced by that of the object.
void set_result(proto::Answer& answer, std::string value, detail::Holds& holds);

/// An outcome that ends with the value of `result`, which has one, as a stored result. All callers
/// share it. With the connection's lock.
[[nodiscard]] std::shared_ptr<detail::Outcome> stored_copy_of(
    const std::shared_ptr<detail::Outcome>& result);

/// The same for a lost result, from the value that get() has fetched. Null where it has not.
[[nodiscard]] std::shared_ptr<detail::Outcome> store_again(detail::Connection& connection,
                                                           const StoredResult& lost);

}  // namespace tuned::runtime
