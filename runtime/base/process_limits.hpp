#pragma once

namespace tuned::runtime {

/// What a part of the runtime needs at the very least.
struct ProcessNeeds {
  int descriptors = 0;
  int threads = 0;  ///< Child processes count too.
};
constexpr ProcessNeeds needs_of_a_connection{.descriptors = 16, .threads = 4};
constexpr ProcessNeeds needs_of_a_node{.descriptors = 32, .threads = 12};

/// Raises the soft limit on descriptors, since each worker costs its node and its callers some.
/// Throws `limit_exceeded`, naming the limit, where this process cannot have `needs`: ZeroMQ would
/// abort for lack of either.
void prepare_process(const ProcessNeeds& needs);

}  // namespace tuned::runtime
