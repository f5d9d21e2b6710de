#pragma once

#include <stdexcept>

namespace tuned::tune::detail {

/// Thrown in a worker where its node, and not the trial, is at fault. The worker is replaced, and
/// the trial goes back to the queue with no failure counted.
class NodeFault : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

}  // namespace tuned::tune::detail
