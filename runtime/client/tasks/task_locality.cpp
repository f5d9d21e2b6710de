// The members of TaskQueue that place tasks near their large inputs.
#include <algorithm>

#include "runtime/client/flow/flow.hpp"
#include "runtime/client/tasks/task_queue.hpp"

namespace tuned::runtime {
namespace {

/// How far a worker looks for a task whose inputs are on its node, and how often one is passed.
constexpr int locality_window = 64;
constexpr std::chrono::milliseconds patience_check_period{5};

}  // namespace

bool TaskQueue::is_near(const Task& task, const Slot& slot) const {
  return !task.preference || connection_.flow().locality.is_near(*task.preference, slot.store);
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

std::deque<TaskQueue::Task>::iterator TaskQueue::choose_for(const Slot& slot) {
  const auto first = waiting_.begin();
  if (waiting_.empty() || is_near(*first, slot)) return first;
  const auto last = first + std::min<std::ptrdiff_t>(std::ssize(waiting_), locality_window);
  const auto near =
      std::find_if(first, last, [&](const Task& task) { return is_near(task, slot); });
  const auto unplaced = std::find_if(
      first, near, [this](const Task& task) { return !is_worth_waiting(*task.preference); });
  if (near == last) return unplaced == last ? waiting_.end() : unplaced;
  if (unplaced == near) return near;
  // Passing it spares a transfer only where the later task has large inputs too.
  const bool passes = near->preference && ++unplaced->preference->times_passed <= locality_window;
  return passes ? near : unplaced;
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

}  // namespace tuned::runtime
