#pragma once

#include "runtime/client/flow/continuations.hpp"
#include "runtime/client/flow/dependent_work.hpp"
#include "runtime/client/flow/lineage.hpp"
#include "runtime/client/flow/locality.hpp"

namespace tuned::runtime {

/// What a connection keeps of work that feeds other work. All is under the connection's lock.
struct Flow {
  explicit Flow(detail::Connection& connection) : lineage(connection), continuations(connection) {}

  [[nodiscard]] bool has_work() const { return !open.empty() || continuations.has_work(); }

  Lineage lineage;
  DependentWork::List open;  ///< The oldest first.
  std::size_t open_bytes = 0;
  Lanes lanes;
  Continuations continuations;
  Locality locality;
};

}  // namespace tuned::runtime
