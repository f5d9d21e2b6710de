#pragma once

#include "runtime/client/flow/dependent_work.hpp"
#include "runtime/client/tasks/task_queue.hpp"

namespace tuned::runtime {

/// Where a task goes once the futures among its arguments have ended, or when it has to run again.
class TaskDestination final : public Destination {
 public:
  TaskDestination(detail::Connection& connection, std::shared_ptr<const TaskShape> shape,
                  std::shared_ptr<detail::GroupHandle> group)
      : connection_(connection), shape_(std::move(shape)), group_(std::move(group)) {}

  void send(detail::Encoded arguments, const SharedOutcome& outcome, int retries) override {
    TaskQueue::of(connection_, *shape_)
        ->submit({shape_, std::move(arguments.bytes), retries, group_, std::move(arguments.holds),
                  outcome},
                 std::move(arguments.inputs));
  }
  [[nodiscard]] SharedOutcome congestion() override {
    const auto& queues = connection_.tables().task_queues;
    const auto queue = queues.find(shape_->queue);
    return queue != queues.end() ? queue->second->congestion() : nullptr;
  }
  [[nodiscard]] const void* key() const override { return shape_.get(); }

 private:
  detail::Connection& connection_;
  std::shared_ptr<const TaskShape> shape_;
  std::shared_ptr<detail::GroupHandle> group_;
};

}  // namespace tuned::runtime
