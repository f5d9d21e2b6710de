#pragma once

#include "runtime/client/delivery.hpp"
#include "runtime/client/object_copies.hpp"
#include "runtime/client/object_handle.hpp"
#include "runtime/client/services.hpp"
#include "runtime/client/task_queue.hpp"

namespace tuned::runtime {

/// For one new connection.
[[nodiscard]] inline detail::Connection::Parts connection_parts() {
  return {.task_shapes = std::make_shared<TaskShapes>(),
          .copies = std::make_shared<ObjectCopies>(),
          .find_object = find_object,
          .forget_object = forget_object,
          .serve_tunnel = serve_tunnel,
          .view_of = view_of,
          .deliver_calls = deliver_calls,
          .return_idle_workers = return_idle_workers};
}

}  // namespace tuned::runtime
