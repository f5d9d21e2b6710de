#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/head/scheduler/resource_request.hpp"

namespace tuned::runtime {

/// Requests of one owner that are so alike that where the first does not fit, none does.
struct RequestQueue {
  std::uint64_t id = 0;
  std::string likeness;
  std::map<std::uint64_t, ResourceRequest> requests;  ///< By arrival. Never empty.
  std::optional<std::string> why_never;               ///< Set if no live node could hold one.
  /// If false, the first request can fit only in pools that have gained since the last place().
  bool is_untried = true;
  double granted_before = 0;          ///< Shares::granted() when first() reached the front.
  bool has_lasting_obstacle = false;  ///< Its last reservation plan in this tick failed.
  std::size_t plans_to_skip = 0;
  std::set<std::string> examined;  ///< The batches that LeaseRevoker has fully checked for it.

  [[nodiscard]] const ResourceRequest& first() const { return requests.begin()->second; }
};

/// All requests that wait for resources, in one RequestQueue for each likeness.
class WaitQueue {
 public:
  /// Adds `request` to the queue with the same `likeness`, made if missing.
  RequestQueue& add(ResourceRequest request, const std::string& likeness);
  /// Removes the workload's request, and its queue if that is then empty.
  ResourceRequest remove(const Workload& workload);
  /// The queue in which `workload` waits, or null.
  [[nodiscard]] RequestQueue* queue_of(const Workload& workload);

  /// By id, so the oldest queue comes first.
  [[nodiscard]] std::map<std::uint64_t, RequestQueue>& queues() { return queues_; }
  [[nodiscard]] const std::map<std::uint64_t, RequestQueue>& queues() const { return queues_; }
  [[nodiscard]] std::uint32_t count_of_owner(const std::string& owner) const;

 private:
  std::map<std::uint64_t, RequestQueue> queues_;
  std::unordered_map<std::string, RequestQueue*> by_likeness_;
  std::map<Workload, std::pair<RequestQueue*, std::uint64_t>> places_;
  std::unordered_map<std::string, std::uint32_t> of_owners_;
  std::uint64_t last_queue_ = 0;
};

}  // namespace tuned::runtime
