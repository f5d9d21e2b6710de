#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/workloads/leases.hpp"

namespace tuned::runtime {

/// Finds deadlocked work. It assumes that all work is stuck, then clears whatever something unstuck
/// could help, until nothing changes. CPUs are ignored, since waiting work lends them.
class WaitGraph {
 public:
  struct Sources {
    const Ledger& ledger;
    const Nodes& nodes;
    const Scopes& scopes;
    const Groups& groups;
    const Scheduler& scheduler;
    const Workers& workers;
    const Leases& leases;
    /// The worker that alone has handles to an actor or a group. Null where there is none.
    std::function<const WorkerRecord*(const Workload&)> sole_holder;
  };
  /// By the id of the worker.
  using Waits = std::map<std::string, std::vector<proto::Blocked>>;

  struct Circle {
    const WorkerRecord* waiter = nullptr;
    const RequestQueue* queue = nullptr;  ///< The queue of the request that it waits for.
    std::string text;                     ///< Names its members, for the waiter's user.
  };

  WaitGraph(const Sources& sources, const Waits& waits);

  /// The cycle in which `waiter` waits for a request that cannot be placed, if any.
  [[nodiscard]] std::optional<Circle> circle_of(const WorkerRecord& waiter) const;
  /// The requests in the cycle's queue that its waiter waits for.
  [[nodiscard]] std::set<Workload> requests_in(const Circle& circle) const;
  [[nodiscard]] bool is_stuck(const RequestQueue& queue) const;

 private:
  struct Vertex {
    enum class Claim {
      never_starts,  ///< Of a queue's first request, and so of all its requests.
      never_answers,
      never_frees,
    };

    Claim claim = Claim::never_starts;
    Workload workload;

    auto operator<=>(const Vertex& other) const = default;
  };
  using Claim = Vertex::Claim;
  /// The vertices that keep a vertex stuck. Nothing if it is not stuck.
  using Causes = std::optional<std::vector<Vertex>>;

  void add_candidates();
  [[nodiscard]] Causes causes_of(const Vertex& vertex);
  [[nodiscard]] Causes why_unplaced(const RequestQueue& queue);
  [[nodiscard]] Causes why_blocked(const Workload& workload, bool needs_main_thread) const;
  [[nodiscard]] Causes why_held(const Workload& workload) const;
  [[nodiscard]] std::optional<std::vector<Workload>> awaited_in(const proto::Blocked& wait) const;
  void add_leases_in(const std::string& scope, std::vector<Workload>& leases) const;
  [[nodiscard]] Vertex progress_of(const Workload& workload) const;

  /// What a pool will have once all that is not stuck has left it.
  struct Room {
    Amounts amounts;
    Ledger::Devices devices;
    std::vector<std::pair<Vertex, Amounts>> holders;
  };
  [[nodiscard]] const Room& room_in(PoolId pool);
  [[nodiscard]] std::vector<BundleRequest> parts_of(const ResourceRequest& request) const;
  [[nodiscard]] bool may_get_a_node_back(const Amounts& amounts) const;

  [[nodiscard]] std::vector<Vertex> path(const Vertex& from, const Workload& to) const;
  [[nodiscard]] std::string name_of(const Vertex& vertex, const std::string& viewer) const;
  [[nodiscard]] std::string describe_circle(const WorkerRecord& waiter,
                                            const std::vector<Vertex>& steps) const;

  const Sources& sources_;
  const Waits& waits_;
  std::map<Workload, const RequestQueue*> queues_;
  std::map<Workload, const WorkerRecord*> workers_;
  std::map<std::string, std::vector<Workload>> leases_by_shape_;
  std::map<Vertex, std::vector<Vertex>> stuck_;
  std::map<PoolId, Room> rooms_;  ///< As of the start of a pass.
};

/// The part of `amounts` that waiting work does not lend.
[[nodiscard]] Amounts without_cpus(Amounts amounts);

}  // namespace tuned::runtime
