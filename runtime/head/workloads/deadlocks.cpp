#include "runtime/head/workloads/deadlocks.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tuned::runtime {
namespace {

/// A worker whose result has just come looks blocked until it has said otherwise.
constexpr int seconds_to_confirm = 2;
/// Bounds the head's work in one second. The rest get their turn later.
constexpr std::size_t max_circles_at_once = 64;

std::string phrase_for(const WaitGraph::Circle& circle) {
  return fmt::format(
      "cannot start, since work waits in a circle (a deadlock): {}. Work that waits lends only its "
      "CPUs, so ask for less for it, or run fewer of it at once",
      circle.text);
}

bool are_equal(const proto::Blocked& one, const proto::Blocked& other) {
  return one.SerializeAsString() == other.SerializeAsString();
}

}  // namespace

void Deadlocks::on_waiting(const WorkerRecord& worker, PeerId peer, const proto::Waiting& waiting) {
  if (waiting.blocked().empty() || !worker.grant) {
    waits_.erase(worker.id);
    waiters_.erase(worker.id);
    return;
  }
  std::vector<proto::Blocked>& waits = waits_[worker.id];
  Waiter& waiter = waiters_[worker.id];
  if (waiter.grant == *worker.grant && std::ranges::equal(waits, waiting.blocked(), are_equal)) {
    return;
  }
  waits.assign(waiting.blocked().begin(), waiting.blocked().end());
  waiter = {.peer = peer, .grant = *worker.grant};
}

bool Deadlocks::may_have_circle() const {
  if (waits_.empty()) return false;
  return std::ranges::any_of(sources_.scheduler.wait_queue().queues(), [this](const auto& entry) {
    return without_cpus(sources_.scheduler.node_selector().asked(entry.second.first())) !=
           Amounts();
  });
}

std::vector<WaitGraph::Circle> Deadlocks::confirmed_circles(const WaitGraph& graph) {
  std::vector<WaitGraph::Circle> confirmed;
  std::size_t found = 0;
  for (auto& [id, waiter] : waiters_) {
    std::optional<WaitGraph::Circle> circle;
    if (found < max_circles_at_once) circle = graph.circle_of(*sources_.workers.find(id));
    found += circle ? 1U : 0U;
    waiter.seconds_in_circle = circle ? waiter.seconds_in_circle + 1 : 0;
    if (!circle || waiter.seconds_in_circle < seconds_to_confirm) continue;
    if (seconds_with_scaler_ == 0) {
      confirmed.push_back(std::move(*circle));
    } else if (waiter.seconds_in_circle == seconds_to_confirm) {
      outbox_.to(circle->waiter->program)
          .set_warning(fmt::format("work waits in a circle until a pool adds a node for it: {}.",
                                   circle->text));
    }
  }
  return confirmed;
}

void Deadlocks::add_refusals(const WaitGraph& graph, const WaitGraph::Circle& circle,
                             std::vector<Refusal>& refusals) const {
  std::set<Workload> requests = graph.requests_in(circle);
  // Also refuse the waiter's other stuck actors, or it would deadlock on each in turn.
  for (const auto& [id, queue] : sources_.scheduler.wait_queue().queues()) {
    if (queue.first().work != Work::actor || !graph.is_stuck(queue)) continue;
    for (const auto& [arrival, request] : queue.requests) {
      if (sources_.sole_holder(request.workload) == circle.waiter)
        requests.insert(request.workload);
    }
  }
  for (const Workload& request : requests) {
    refusals.push_back({request, waiters_.at(circle.waiter->id).peer, phrase_for(circle)});
  }
}

std::vector<Deadlocks::Refusal> Deadlocks::on_second() {
  if (seconds_with_scaler_ > 0) --seconds_with_scaler_;
  std::erase_if(waiters_, [this](const auto& entry) {
    const WorkerRecord* worker = sources_.workers.find(entry.first);
    const bool is_over =
        worker == nullptr || !worker->workload || worker->grant != entry.second.grant;
    if (is_over) waits_.erase(entry.first);
    return is_over;
  });
  std::vector<Refusal> refusals;
  if (!may_have_circle()) {
    for (auto& [id, waiter] : waiters_) waiter.seconds_in_circle = 0;
    return refusals;
  }
  const WaitGraph graph(sources_, waits_);
  const std::vector<WaitGraph::Circle> circles = confirmed_circles(graph);
  if (circles.empty()) return refusals;

  // Refuse only the job with the newest grant, since that may free enough for the others.
  const auto age = [](const WaitGraph::Circle& circle) { return circle.waiter->grant; };
  const std::string& job = std::ranges::max_element(circles, {}, age)->waiter->claimant.job;
  for (const WaitGraph::Circle& circle : circles) {
    if (circle.waiter->claimant.job == job) add_refusals(graph, circle, refusals);
  }
  for (auto& [id, waiter] : waiters_) waiter.seconds_in_circle = 0;
  return refusals;
}

}  // namespace tuned::runtime
