#include "runtime/client/tasks/task_queue.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/client/tasks/task_destination.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_waiting_tasks = 4'000'000;
constexpr std::size_t max_waiting_bytes = std::size_t{4} << 30U;
constexpr std::size_t max_ungranted_leases = 8;
constexpr std::size_t max_follower_bytes = 4096;
// Long enough for a caller that submits one task after another to keep its worker.
constexpr std::chrono::milliseconds idle_lease_time{10};
constexpr std::chrono::milliseconds patience_check_period{5};

}  // namespace

bool TaskQueue::Slot::has(const detail::Outcome& outcome) const {
  return std::ranges::any_of(tasks,
                             [&](const Task& task) { return task.outcome.get() == &outcome; });
}

TaskQueue::TaskQueue(detail::Connection& connection, const TaskShape& shape)
    : connection_(connection), key_(shape.queue), demand_(shape.demand) {
  demand_.set_launch(shape.runnable.launch->bytes);
}

std::shared_ptr<TaskQueue> TaskQueue::of(detail::Connection& connection, const TaskShape& shape) {
  std::shared_ptr<TaskQueue>& listed = connection.tables().task_queues[shape.queue];
  if (!listed) listed = std::make_shared<TaskQueue>(connection, shape);
  return listed;
}

std::shared_ptr<detail::Outcome> TaskQueue::submit(Task task,
                                                   std::shared_ptr<detail::Inputs> inputs) {
  if (task.outcome) {
    task.outcome->set_source(weak_from_this());
  } else {
    task.outcome = std::make_shared<detail::Outcome>(connection_, weak_from_this());
  }
  auto outcome = task.outcome;
  if (inputs && connection_.head().may_return()) {  // A private cluster has one node.
    task.preference = Locality::preference_for(std::move(inputs), Preference::Clock::now());
    if (task.preference) seek_worker_for(*task.preference);
  }
  task.serial = ++submitted_;
  waiting_bytes_ += task.arguments.size();
  waiting_.push_back(std::move(task));
  adjust();
  return outcome;
}

std::shared_ptr<detail::Outcome> TaskQueue::congestion() const {
  if (waiting_.size() < max_waiting_tasks && waiting_bytes_ < max_waiting_bytes) return nullptr;
  return waiting_.front().outcome;
}

TaskQueue::Task TaskQueue::take(const std::deque<Task>::iterator& waiting) {
  Task task = std::move(*waiting);
  waiting == waiting_.begin() ? waiting_.pop_front() : static_cast<void>(waiting_.erase(waiting));
  waiting_bytes_ -= task.arguments.size();
  return task;
}

void TaskQueue::put_back(std::deque<Task>& tasks) {
  waiting_bytes_ += tasks.back().arguments.size();
  // A later task may wait for an earlier one, and so must not take the last worker before it.
  const auto place = std::ranges::upper_bound(waiting_, tasks.back().serial, {}, &Task::serial);
  waiting_.insert(place, std::move(tasks.back()));
  tasks.pop_back();
}

void TaskQueue::request_lease(const Preference* preference) {
  const auto slot = slots_.emplace(slots_.end());
  ++ungranted_;
  proto::RequestLease request;
  *request.mutable_demand() = demand_;
  if (preference != nullptr) {
    request.mutable_demand()->mutable_placement()->set_near(slot->store = preference->store);
  }
  request.set_owner(demand_.scope());
  request.set_shape(shape_);
  const std::shared_ptr<TaskQueue> self = shared_from_this();
  const auto on_granted = [self, slot] {
    slot->granted = true;
    slot->store = slot->lease->place().store().public_key();
    self->sought_.erase(slot->store);
    --self->ungranted_;
    self->feed(slot);
    self->adjust();
  };
  const auto on_recalled = [self, slot] {
    slot->recalled = true;
    if (slot->tasks.empty()) self->drop(slot, false);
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
  // Or a caller that cancels all its tasks in turn would find each one running, and wait for it.
  if (!awaited_kill_.expired()) return idle_.push_back(slot);
  Locality& locality = connection_.flow().locality;
  const auto chosen = locality.choose(waiting_, slot->store, [this](const Preference& preference) {
    return is_worth_waiting(preference);
  });
  if (chosen == waiting_.end()) return idle_.push_back(slot);

  Task& first = slot->tasks.emplace_back(take(chosen));
  if (first.preference) locality.on_sent(*first.preference, slot->store);
  proto::Call call;
  call.set_kind(proto::Call::TASK);
  call.set_id(slot->call = connection_.next_call_id());
  const std::vector<proto::Function>& functions = first.shape->runnable.functions;
  call.mutable_functions()->Assign(functions.begin(), functions.end());
  call.set_arguments(std::move(first.arguments));

  // Over TCP a crash may swallow answers, and it would be unknown which followers have run.
  const std::size_t most =
      slot->lease->is_local()
          ? batch_size_.for_next(waiting_.size() + 1, slots_.size() - ungranted_)
          : 1;
  while (slot->tasks.size() < most && waiting_.front().shape == first.shape &&
         waiting_.front().arguments.size() <= max_follower_bytes &&
         call.arguments().size() <= max_follower_bytes &&
         locality.is_near(waiting_.front().preference.get(), slot->store)) {
    call.add_followers(slot->tasks.emplace_back(take_next()).arguments);
  }
  detail::Holds holds;
  for (const Task& task : slot->tasks) {
    if (!task.holds.empty()) holds.insert(holds.end(), task.holds.begin(), task.holds.end());
  }
  if (!holds.empty()) slot->lease->lend(call.id(), std::move(holds), slot->tasks.size());
  slot->was_fed = true;
  slot->lease->send(call);
  first.arguments = std::move(*call.mutable_arguments());
}

bool TaskQueue::is_worth_waiting(const Preference& preference) const {
  const auto is_there = [&preference](const Slot& slot) { return slot.store == preference.store; };
  if (std::ranges::any_of(idle_, [&](Slots::iterator slot) { return is_there(*slot); }))
    return true;
  if (Preference::Clock::now() >= preference.due) return false;
  // Requests that the head could not grant there are no reason to wait, apart from the first.
  return std::ranges::any_of(slots_, [&](const Slot& slot) {
    return is_there(slot) && (slot.granted || slot.is_first_there);
  });
}

void TaskQueue::seek_worker_for(const Preference& preference) {
  const std::string& store = preference.store;
  const auto is_there = [&store](const Slot& slot) { return slot.granted && slot.store == store; };
  if (sought_.contains(store) || std::ranges::any_of(slots_, is_there)) return;
  sought_.insert(store);
  // The worker that made the input may be idle in another queue, and the head take it for busy.
  const auto queues = connection_.tables().task_queues;  // A queue may remove itself.
  for (const auto& [key, other] : queues) {
    const auto idle =
        std::ranges::find_if(other->idle_, [&](Slots::iterator slot) { return is_there(*slot); });
    if (idle == other->idle_.end()) continue;
    other->drop(*idle, false);
    other->adjust();
  }
  request_lease(&preference);
  slots_.back().is_first_there = true;
}

void TaskQueue::adjust_soon() {
  if (std::exchange(will_adjust_, true)) return;
  net::Loop& loop = connection_.loop();
  loop.post([&loop, self = shared_from_this()] {
    loop.after(patience_check_period, [self] {
      const detail::Connection::Lock lock = self->connection_.lock();
      self->will_adjust_ = false;
      self->adjust();
    });
  });
}

void TaskQueue::drop(Slots::iterator slot, bool kill) {
  if (!slot->granted) --ungranted_;
  std::erase(idle_, slot);
  slot->lease->give_back(kill);
  slots_.erase(slot);
}

void TaskQueue::on_answer(Slots::iterator slot, proto::Answer& answer) {
  if (slot->tasks.empty() || slot->call != answer.id()) return;
  answer.was_quick() ? batch_size_.on_quick_task() : batch_size_.on_slow_task();
  const std::shared_ptr<Lease> lease = slot->lease;
  std::optional<Task> task;
  if (answer.handed_back() == 0) {
    task = std::move(slot->tasks.front());
    slot->tasks.pop_front();
  }
  for (auto left = answer.handed_back(); left > 0 && !slot->tasks.empty(); --left) {
    put_back(slot->tasks);
  }
  // First, so that the worker is busy again while this thread goes on.
  if (slot->tasks.empty()) answer.is_unfit() ? drop(slot, true) : feed(slot);
  if (task) settle(*task, answer, lease->place().node_name());
  adjust();
}

void TaskQueue::settle(Task& task, proto::Answer& answer, const std::string& node) {
  detail::Outcome& outcome = *task.outcome;
  if (DependentWork* work = outcome.work()) work->set_retries(task.retries_left);
  outcome.settle(answer, demand_.label(), node);
  if (!answer.is_stored() || !outcome.stored()) return;
  connection_.flow().lineage.remember(
      task.outcome, std::make_shared<TaskDestination>(connection_, task.shape, task.group),
      {std::move(task.arguments), std::move(task.holds)}, task.retries_left);
}

void TaskQueue::on_end(Slots::iterator slot, const Lease::End& end) {
  Error error = from_proto(end.ending.failure());
  if (!end.refused) {
    error = {error.code(),
             fmt::format("{} on {} {}", demand_.label(), end.ending.node_name(), error.what())};
  }
  std::deque<Task> tasks = std::move(slot->tasks);
  // Each answer is out before the next task begins, so the others never ran.
  while (end.has_heard_all && tasks.size() > 1) put_back(tasks);
  if (!tasks.empty()) {
    error = lost_call(error);
  } else if (!slot->granted && !end.refused && !end.ending.node_lost() && !waiting_.empty()) {
    tasks.push_back(take_next());  // A task must report that the worker cannot start.
  }
  drop(slot, true);

  while (!tasks.empty()) {
    if (!end.refused && tasks.back().retries_left-- > 0) {
      put_back(tasks);
    } else {
      tasks.back().outcome->fail(error);
      tasks.pop_back();
    }
  }
  while (end.refused && !waiting_.empty())
    take_next().outcome->fail(from_proto(end.ending.failure()));
  adjust();
}

bool TaskQueue::withdraw(const detail::Outcome& outcome) {
  const auto is_it = [&outcome](const Task& task) { return task.outcome.get() == &outcome; };
  const auto running =
      std::ranges::find_if(slots_, [&](const Slot& slot) { return slot.has(outcome); });
  if (running != slots_.end()) {
    std::shared_ptr<detail::Outcome> kill = running->lease->kill();
    awaited_kill_ = kill;
    running->tasks.front().outcome->set_kill(std::move(kill));
    drop(running, true);
  } else if (const auto task = std::ranges::find_if(waiting_, is_it); task != waiting_.end()) {
    waiting_bytes_ -= task->arguments.size();
    waiting_.erase(task);
    // Workers that feed() has left idle stay so until that timer, since more cancels may follow.
    if (will_adjust_ && !waiting_.empty()) return true;
  }
  adjust();
  return true;
}

bool TaskQueue::is_in_doubt(const detail::Outcome& outcome) {
  batch_size_.on_cancel();
  return std::ranges::any_of(
      slots_, [&](const Slot& slot) { return slot.tasks.size() > 1 && slot.has(outcome); });
}

bool TaskQueue::add_awaited(proto::Blocked& blocked) const {
  blocked.add_shapes(shape_);
  return true;
}

void TaskQueue::drop_ungranted() {
  for (auto slot = slots_.begin(); ungranted_ > 0;) {
    if (const auto current = slot++; !current->granted) drop(current, false);
  }
}

/// Feeds idle workers, and requests or returns leases to match the waiting tasks.
void TaskQueue::adjust() {
  for (auto left = std::ssize(idle_); left > 0 && !waiting_.empty();) {
    const Slots::iterator slot = *(idle_.begin() + --left);
    idle_.erase(idle_.begin() + left);
    feed(slot);  // It comes back, at the end, if all tasks wait for other nodes.
  }
  while (ungranted_ + idle_.size() < std::min(waiting_.size(), max_ungranted_leases)) {
    request_lease(waiting_[ungranted_].preference.get());
  }
  if (!waiting_.empty() && !idle_.empty()) adjust_soon();
  has_lacked_workers_ = has_lacked_workers_ || !waiting_.empty();
  if (!waiting_.empty()) return;

  // Quick tasks keep their lease requests: the queue often empties, and a request is costly.
  if (!batch_size_.are_tasks_quick()) drop_ungranted();
  if (slots_.empty()) {
    auto& queues = connection_.tables().task_queues;
    const auto listed = queues.find(key_);
    if (listed != queues.end() && listed->second.get() == this) queues.erase(listed);
  } else if ((!idle_.empty() || ungranted_ > 0) && !std::exchange(timer_set_, true)) {
    net::Loop& loop = connection_.loop();
    loop.post([&loop, self = shared_from_this()] {
      loop.after(idle_lease_time, [self] { self->give_back_idle(); });
    });
  }
}

void TaskQueue::give_back_idle() {
  const detail::Connection::Lock lock = connection_.lock();
  timer_set_ = false;
  for (const Slots::iterator slot : std::vector(idle_)) {
    if (!slot->was_fed) drop(slot, false);
  }
  for (Slot& slot : slots_) slot.was_fed = false;
  if (!std::exchange(has_lacked_workers_, false) && waiting_.empty()) drop_ungranted();
  adjust();
}

void TaskQueue::return_idle_workers() {
  if (!waiting_.empty()) return;
  while (!idle_.empty()) drop(idle_.back(), false);
  drop_ungranted();
  adjust();
}

void return_idle_workers(detail::Connection& connection) {
  const detail::Connection::Lock lock = connection.lock();
  const auto queues = connection.tables().task_queues;  // A queue may remove itself.
  for (const auto& [key, queue] : queues) queue->return_idle_workers();
}

}  // namespace tuned::runtime
