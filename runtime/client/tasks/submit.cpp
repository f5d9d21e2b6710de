#include <fmt/format.h>

#include <tuned/cluster.hpp>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/groups/demand.hpp"
#include "runtime/client/tasks/task_destination.hpp"

namespace tuned {

std::shared_ptr<detail::Outcome> detail::submit_task(const Context& context,
                                                     const TaskOptions& options, TaskEntry entry,
                                                     AnyFunction target, Encoded arguments) {
  if (options.max_retries < 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("max_retries must be 0 or more, but is {}.", options.max_retries));
  }
  runtime::check_arguments(arguments.bytes);
  Connection& connection = *context.connection;
  std::shared_ptr<const runtime::TaskShape> shape =
      connection.task_shapes().of(context, options, entry, target);
  if (!arguments.holds.empty()) {
    shape = runtime::apart_by_channels(std::move(shape), connection, arguments.holds);
  }
  connection.keep_up();
  if (runtime::has_futures(arguments)) {
    return runtime::send_when_ready(
        connection,
        std::make_shared<runtime::TaskDestination>(connection, std::move(shape),
                                                   runtime::group_of(options.placement)),
        std::move(arguments), options.max_retries);
  }

  for (;;) {
    Connection::Lock lock = connection.lock();
    const std::shared_ptr<runtime::TaskQueue> queue = runtime::TaskQueue::of(connection, *shape);
    const std::shared_ptr<Outcome> oldest = queue->congestion();
    if (!oldest) {
      return queue->submit({std::move(shape), std::move(arguments.bytes), options.max_retries,
                            runtime::group_of(options.placement), std::move(arguments.holds)},
                           std::move(arguments.inputs));
    }
    lock.unlock();
    await_all(std::array{oldest.get()}, {});
  }
}

}  // namespace tuned
