#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <string>
#include <tuned/cluster.hpp>

#include "runtime/client/connection/launches.hpp"
#include "runtime/env/variable_watch.hpp"

namespace tuned::runtime {

/// All of a task but its arguments.
struct TaskShape {
  std::string queue;     ///< Equal for tasks that can take turns on one worker.
  proto::Demand demand;  ///< Without its launch.
  Runnable runnable;
};

/// Gives tasks whose arguments hold channels a queue for their function and those channels. They
/// may wait for each other, so a consumer must not queue behind all of its producers.
[[nodiscard]] std::shared_ptr<const TaskShape> apart_by_channels(
    std::shared_ptr<const TaskShape> shape, detail::Connection& connection,
    const detail::Holds& holds);

/// Remembers the last few shapes, since working one out takes longer than a short task.
class TaskShapes {
 public:
  /// For any thread. Waits where something has to be shipped. Throws Error.
  [[nodiscard]] std::shared_ptr<const TaskShape> of(const detail::Context& context,
                                                    const TaskOptions& options,
                                                    detail::TaskEntry entry,
                                                    detail::AnyFunction target);

 private:
  std::mutex mutex_;
  VariableWatch variables_;
  std::uint64_t variable_changes_ = 0;
  std::string fingerprint_;  ///< Reused, to save allocations.
  std::deque<std::pair<std::string, std::shared_ptr<const TaskShape>>> recent_;
};

}  // namespace tuned::runtime
