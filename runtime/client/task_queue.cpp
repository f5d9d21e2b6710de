#include "runtime/client/task_queue.hpp"

#include <fmt/core.h>

#include <tuned/cluster.hpp>

#include "runtime/client/call_limit.hpp"
#include "runtime/client/demand.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace runtime {
namespace {

constexpr std::size_t max_waiting_tasks = 4'000'000;
constexpr std::size_t max_waiting_bytes = std::size_t{4} << 30U;
constexpr std::size_t max_ungranted_leases = 8;
// Long enough for a caller that submits one task after another to keep its worker.
constexpr std::chrono::milliseconds idle_lease_time{10};

}  // namespace

std::shared_ptr<detail::Outcome> TaskQueue::submit(proto::Call call, int max_retries,
                                                   std::shared_ptr<detail::GroupHandle> group) {
  auto outcome = std::make_shared<detail::Outcome>(connection_, weak_from_this());
  call.set_id(connection_.next_call_id());
  waiting_bytes_ += call.arguments().size();
  waiting_.push_back({std::move(call), max_retries, outcome, std::move(group)});
  adjust();
  return outcome;
}

std::shared_ptr<detail::Outcome> TaskQueue::congestion() const {
  if (waiting_.size() < max_waiting_tasks && waiting_bytes_ < max_waiting_bytes) return nullptr;
  return waiting_.front().outcome;
}

TaskQueue::Task TaskQueue::take_next() {
  Task task = std::move(waiting_.front());
  waiting_.pop_front();
  waiting_bytes_ -= task.call.arguments().size();
  return task;
}

void TaskQueue::request_lease() {
  const auto slot = slots_.emplace(slots_.end());
  ++ungranted_;
  proto::RequestLease request;
  *request.mutable_demand() = demand_;
  request.set_owner(demand_.scope());
  request.set_shape(shape_);
  const std::shared_ptr<TaskQueue> self = shared_from_this();
  const auto on_granted = [self, slot] {
    slot->granted = true;
    --self->ungranted_;
    self->feed(slot);
    self->adjust();
  };
  const auto on_recalled = [self, slot] {
    slot->recalled = true;
    if (!slot->task) self->drop(slot, false);
    self->adjust();
  };
  slot->lease = Lease::request(
      connection_, std::move(request),
      {.on_granted = on_granted,
       .on_recalled = on_recalled,
       .on_answer = [self, slot](proto::Answer& answer) { self->on_answer(slot, answer); },
       .on_end = [self, slot](const Lease::End& end) { self->on_end(slot, end); }});
}

void TaskQueue::feed(Slots::iterator slot) {
  if (slot->recalled || !slot->lease->is_usable()) return drop(slot, false);
  if (waiting_.empty()) return idle_.push_back(slot);
  slot->lease->send(slot->task.emplace(take_next()).call);
}

void TaskQueue::drop(Slots::iterator slot, bool kill) {
  if (!slot->granted) --ungranted_;
  std::erase(idle_, slot);
  slot->lease->give_back(kill);
  slots_.erase(slot);
}

void TaskQueue::on_answer(Slots::iterator slot, proto::Answer& answer) {
  if (!slot->task || slot->task->call.id() != answer.id()) return;
  const Task task = *std::exchange(slot->task, {});
  const std::string node = slot->lease->place().node_name();
  feed(slot);  // First, so that the worker is busy again while this thread goes on.
  task.outcome->settle(answer, demand_.label(), node);
  adjust();
}

void TaskQueue::on_end(Slots::iterator slot, const Lease::End& end) {
  Error error = from_proto(end.ending.failure());
  if (!end.refused) {
    error = {error.code(),
             fmt::format("{} on {} {}", demand_.label(), end.ending.node_name(), error.what())};
  }
  std::optional<Task> task = std::move(slot->task);
  if (task) {
    error = lost_call(error);
  } else if (!slot->granted && !end.refused && !end.ending.node_lost() && !waiting_.empty()) {
    task = take_next();  // Someone must hear of a worker that cannot start.
  }
  drop(slot, true);

  if (task && !end.refused && task->retries_left-- > 0) {
    waiting_bytes_ += task->call.arguments().size();
    waiting_.push_front(std::move(*task));
  } else if (task) {
    task->outcome->fail(error);
  }
  while (end.refused && !waiting_.empty())
    take_next().outcome->fail(from_proto(end.ending.failure()));
  adjust();
}

bool TaskQueue::withdraw(const detail::Outcome& outcome) {
  const auto is_it = [&outcome](const Task& task) { return task.outcome.get() == &outcome; };
  const auto running = std::ranges::find_if(
      slots_, [&](const Slot& slot) { return slot.task && is_it(*slot.task); });
  if (running != slots_.end()) {
    drop(running, true);
  } else if (const auto task = std::ranges::find_if(waiting_, is_it); task != waiting_.end()) {
    waiting_bytes_ -= task->call.arguments().size();
    waiting_.erase(task);
  }
  adjust();
  return true;
}

/// Brings the leases in line with the tasks.
void TaskQueue::adjust() {
  while (!waiting_.empty() && !idle_.empty()) {
    const Slots::iterator slot = idle_.back();
    idle_.pop_back();
    feed(slot);
  }
  while (ungranted_ < std::min(waiting_.size(), max_ungranted_leases)) request_lease();
  if (!waiting_.empty()) return;

  for (auto slot = slots_.begin(); ungranted_ > 0;) {
    if (const auto current = slot++; !current->granted) drop(current, false);
  }
  if (slots_.empty()) {
    auto& queues = connection_.tables().task_queues;
    const auto listed = queues.find(key_);
    if (listed != queues.end() && listed->second.get() == this) queues.erase(listed);
  } else if (!idle_.empty() && !std::exchange(timer_set_, true)) {
    net::Loop& loop = connection_.loop();
    loop.post([&loop, self = shared_from_this()] {
      loop.after(idle_lease_time, [self] { self->give_back_idle(); });
    });
  }
}

void TaskQueue::give_back_idle() {
  const detail::Connection::Lock lock = connection_.lock();
  timer_set_ = false;
  while (!idle_.empty()) drop(idle_.back(), false);
  adjust();
}

}  // namespace runtime

std::shared_ptr<detail::Outcome> detail::submit_task(const Context& context,
                                                     const TaskOptions& options, TaskEntry entry,
                                                     AnyFunction target, std::string arguments) {
  if (options.max_retries < 0) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("max_retries must be 0 or more, but is {}.", options.max_retries));
  }
  runtime::check_arguments(arguments);
  Connection& connection = *context.connection;
  runtime::Runnable runnable = connection.launches().prepare(
      context, std::array{reinterpret_cast<AnyFunction>(entry), target}, options.env);
  proto::Demand demand = runtime::make_demand(connection.scope_of(context), options.resources, 1,
                                              options.placement, *runnable.launch, "task");
  const std::string key = demand.SerializeAsString();
  proto::Call call;
  call.set_kind(proto::Call::TASK);
  for (proto::Function& function : runnable.functions) *call.add_functions() = std::move(function);
  call.set_arguments(std::move(arguments));

  for (;;) {
    Connection::Lock lock = connection.lock();
    std::shared_ptr<runtime::TaskQueue>& listed = connection.tables().task_queues[key];
    if (!listed) {
      demand.set_launch(runnable.launch->bytes);
      listed = std::make_shared<runtime::TaskQueue>(connection, key, demand);
    }
    const std::shared_ptr<runtime::TaskQueue> queue = listed;
    const std::shared_ptr<Outcome> oldest = queue->congestion();
    if (!oldest) {
      return queue->submit(std::move(call), options.max_retries,
                           runtime::group_of(options.placement));
    }
    lock.unlock();
    await_all(std::array{oldest.get()}, {});
  }
}

}  // namespace tuned
