#pragma once

#include "runtime/client/actors/delivery.hpp"
#include "runtime/client/objects/object_copies.hpp"
#include "runtime/client/objects/object_handle.hpp"
#include "runtime/client/tasks/task_queue.hpp"
#include "runtime/extension/services.hpp"

namespace tuned::runtime {

/// The hooks for one new connection.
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
