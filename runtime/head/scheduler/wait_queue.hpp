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
  std::optional<std::string> why_never;               ///< Set where no live node could hold them.
  /// Otherwise it is known to fit nowhere but in pools that have gained since the last pass.
  bool is_untried = true;
  double granted_before = 0;          ///< Shares::granted() when its first became the first.
  bool has_lasting_obstacle = false;  ///< The last plan to hold back for it, in this tick, failed.
  std::size_t plans_to_skip = 0;
  std::set<std::string> examined;  ///< Shapes of tasks whose leases were all looked at for it.

  [[nodiscard]] const ResourceRequest& first() const { return requests.begin()->second; }
};

/// All that waits for resources.
class WaitQueue {
 public:
  /// It joins the line of those with the same `likeness`.
  RequestQueue& add(ResourceRequest request, const std::string& likeness);
  /// Its line goes with the last in it.
  ResourceRequest remove(const Workload& workload);
  /// Null where it does not wait.
  [[nodiscard]] RequestQueue* line_of(const Workload& workload);

  /// By id, which rises.
  [[nodiscard]] std::map<std::uint64_t, RequestQueue>& lines() { return lines_; }
  [[nodiscard]] const std::map<std::uint64_t, RequestQueue>& lines() const { return lines_; }
  [[nodiscard]] std::uint32_t count_of_owner(const std::string& owner) const;

 private:
  std::map<std::uint64_t, RequestQueue> lines_;
  std::unordered_map<std::string, RequestQueue*> by_likeness_;
  std::map<Workload, std::pair<RequestQueue*, std::uint64_t>> places_;
  std::unordered_map<std::string, std::uint32_t> of_owners_;
  std::uint64_t last_line_ = 0;
};

}  // namespace tuned::runtime
