#pragma once

#include <deque>
#include <list>
#include <memory>

#include "runtime/client/lease.hpp"
#include "runtime/client/outcome.hpp"

namespace tuned::runtime {

/// This process's tasks of one shape: the same scope, code, environment, resources and placement.
/// It leases workers while it has tasks, and sends each worker one task at a time, so that no task
/// passes through the head or waits behind a long one. Members need the connection's lock.
class TaskQueue final : public Source, public std::enable_shared_from_this<TaskQueue> {
 public:
  TaskQueue(detail::Connection& connection, std::string key, proto::Demand demand)
      : connection_(connection), key_(std::move(key)), demand_(std::move(demand)) {}

  /// The task holds `group` until it has ended.
  [[nodiscard]] std::shared_ptr<detail::Outcome> submit(proto::Call call, int max_retries,
                                                        std::shared_ptr<detail::GroupHandle> group);
  /// Where too many tasks wait, the one that a caller should wait for before adding more.
  [[nodiscard]] std::shared_ptr<detail::Outcome> congestion() const;
  bool withdraw(const detail::Outcome& outcome) override;

 private:
  struct Task {
    proto::Call call;
    int retries_left = 0;
    std::shared_ptr<detail::Outcome> outcome;
    std::shared_ptr<detail::GroupHandle> group;
  };

  struct Slot {
    std::shared_ptr<Lease> lease;
    bool granted = false;
    bool recalled = false;
    std::optional<Task> task;
  };
  using Slots = std::list<Slot>;

  void request_lease();
  void on_answer(Slots::iterator slot, proto::Answer& answer);
  void on_end(Slots::iterator slot, const Lease::End& end);
  void feed(Slots::iterator slot);
  void drop(Slots::iterator slot, bool kill);
  void adjust();
  void give_back_idle();
  [[nodiscard]] Task take_next();

  detail::Connection& connection_;
  std::string key_;
  proto::Demand demand_;
  std::string shape_ = net::random_id();
  std::deque<Task> waiting_;
  std::size_t waiting_bytes_ = 0;
  Slots slots_;
  std::vector<Slots::iterator> idle_;
  std::size_t ungranted_ = 0;
  bool timer_set_ = false;
};

}  // namespace tuned::runtime
