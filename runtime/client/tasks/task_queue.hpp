#pragma once

#include <deque>
#include <list>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "runtime/client/connection/outcome.hpp"
#include "runtime/client/flow/locality.hpp"
#include "runtime/client/tasks/batch_size.hpp"
#include "runtime/client/tasks/lease.hpp"
#include "runtime/client/tasks/task_shapes.hpp"

namespace tuned::runtime {

/// This process's tasks with the same scope, code, environment, resources and placement. It leases
/// workers while it has tasks, so that no task passes through the head. A worker gets more only
/// when it is idle: one task, or on this host a batch of quick ones. Members need the connection's
/// lock.
class TaskQueue final : public Source, public std::enable_shared_from_this<TaskQueue> {
 public:
  struct Task {
    std::shared_ptr<const TaskShape> shape;
    std::string arguments;
    int retries_left = 0;
    std::shared_ptr<detail::GroupHandle> group;  ///< Held until it has ended.
    detail::Holds holds{};                       ///< Likewise, for the handles in its arguments.
    std::shared_ptr<detail::Outcome> outcome{};
    std::uint64_t serial = 0;
    std::unique_ptr<Preference> preference{};  ///< Null without large inputs.
  };

  TaskQueue(detail::Connection& connection, const TaskShape& shape);

  /// The queue of tasks of that shape, which is made where there is none.
  [[nodiscard]] static std::shared_ptr<TaskQueue> of(detail::Connection& connection,
                                                     const TaskShape& shape);

  /// Makes the task's outcome, unless it has one. `inputs` say where its large arguments are.
  std::shared_ptr<detail::Outcome> submit(Task task, std::shared_ptr<detail::Inputs> inputs);
  /// Backpressure: the task to wait for before adding more, or null where few enough wait.
  [[nodiscard]] std::shared_ptr<detail::Outcome> congestion() const;
  bool withdraw(const detail::Outcome& outcome) override;
  [[nodiscard]] bool is_in_doubt(const detail::Outcome& outcome) override;
  /// Gives back at once the workers that it has no task for.
  void return_idle_workers();
  [[nodiscard]] bool add_awaited(proto::Blocked& blocked) const override;

 private:
  struct Slot {
    std::shared_ptr<Lease> lease;
    bool granted = false;
    bool recalled = false;
    bool was_fed = false;  ///< Since the last give_back_idle().
    std::uint64_t call = 0;
    std::deque<Task> tasks;  ///< The first runs, or is about to.
    std::string store;       ///< That of its node. Until it is granted, the one that it prefers.
    bool is_first_there = false;  ///< It was requested by seek_worker_for().

    [[nodiscard]] bool has(const detail::Outcome& outcome) const;
  };
  using Slots = std::list<Slot>;

  void request_lease(const Preference* preference);
  void settle(Task& task, proto::Answer& answer, const std::string& node);
  void on_answer(Slots::iterator slot, proto::Answer& answer);
  void on_end(Slots::iterator slot, const Lease::End& end);
  void feed(Slots::iterator slot);
  void drop(Slots::iterator slot, bool kill);
  void drop_ungranted();
  void adjust();
  void give_back_idle();
  [[nodiscard]] Task take_next() { return take(waiting_.begin()); }
  [[nodiscard]] Task take(const std::deque<Task>::iterator& waiting);
  /// Moves the last of `tasks` back into the queue, in the order of submission.
  void put_back(std::deque<Task>& tasks);

  /// Whether a worker on the preferred node may still come in time.
  [[nodiscard]] bool is_worth_waiting(const Preference& preference) const;
  /// Asks for a worker on the preferred node, unless it has one there or has asked in vain.
  void seek_worker_for(const Preference& preference);
  /// For tasks that leave workers idle, and have to take them when their patience ends.
  void adjust_soon();

  detail::Connection& connection_;
  std::string key_;
  proto::Demand demand_;
  std::string shape_ = net::random_id();
  std::deque<Task> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::uint64_t submitted_ = 0;
  BatchSize batch_size_;
  Slots slots_;
  std::vector<Slots::iterator> idle_;
  std::size_t ungranted_ = 0;
  bool timer_set_ = false;
  bool has_lacked_workers_ = false;  ///< Since the last give_back_idle().
  std::set<std::string> sought_;     ///< Stores near which it has asked for a worker, and got none.
  bool will_adjust_ = false;
  std::weak_ptr<detail::Outcome> awaited_kill_;  ///< Lives while a cancel() waits for it.
};

/// For all of a connection's queues, before a scope ends. The head kills the workers that are still
/// leased then, and lets the others end in order.
void return_idle_workers(detail::Connection& connection);

}  // namespace tuned::runtime
