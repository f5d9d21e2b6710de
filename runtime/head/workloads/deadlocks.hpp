#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/head/workloads/wait_graph.hpp"

namespace tuned::runtime {

/// Records what blocked workers wait for, and decides which requests to refuse to end a deadlock.
class Deadlocks {
 public:
  struct Refusal {
    Workload request;
    PeerId waiter{};
    std::string why;  ///< A phrase that follows the request's name.
  };

  Deadlocks(WaitGraph::Sources sources, Outbox& outbox)
      : sources_(std::move(sources)), outbox_(outbox) {}

  void on_waiting(const WorkerRecord& worker, PeerId peer, const proto::Waiting& waiting);
  /// An autoscaler is polling, and may add a node, so for now a deadlock only gets a warning.
  void on_demand_listed() { seconds_with_scaler_ = scaler_memory_s; }
  [[nodiscard]] std::vector<Refusal> on_second();

 private:
  struct Waiter {
    PeerId peer{};
    GrantId grant{};
    int seconds_in_circle = 0;
  };

  static constexpr int scaler_memory_s = 60;

  [[nodiscard]] bool may_have_circle() const;
  [[nodiscard]] std::vector<WaitGraph::Circle> confirmed_circles(const WaitGraph& graph);
  void add_refusals(const WaitGraph& graph, const WaitGraph::Circle& circle,
                    std::vector<Refusal>& refusals) const;

  WaitGraph::Sources sources_;
  Outbox& outbox_;
  WaitGraph::Waits waits_;
  std::map<std::string, Waiter> waiters_;  ///< With the same keys.
  int seconds_with_scaler_ = 0;
};

}  // namespace tuned::runtime
