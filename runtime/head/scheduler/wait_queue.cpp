#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

RequestQueue& WaitQueue::add(ResourceRequest request, const std::string& likeness) {
  RequestQueue*& line = by_likeness_[likeness];
  if (line == nullptr) {
    line = &lines_[++last_line_];
    line->id = last_line_;
    line->likeness = likeness;
  }
  if (request.work != Work::trials_worker) ++of_owners_[request.claimant.owner];
  const std::uint64_t arrival = request.arrival;
  places_[request.workload] = {line, arrival};
  line->requests.emplace(arrival, std::move(request));
  return *line;
}

ResourceRequest WaitQueue::remove(const Workload& workload) {
  const auto [line, arrival] = places_.extract(workload).mapped();
  ResourceRequest request = std::move(line->requests.extract(arrival).mapped());
  if (request.work != Work::trials_worker && --of_owners_[request.claimant.owner] == 0) {
    of_owners_.erase(request.claimant.owner);
  }
  if (line->requests.empty()) {
    by_likeness_.erase(line->likeness);
    lines_.erase(lines_.find(line->id));
  }
  return request;
}

RequestQueue* WaitQueue::line_of(const Workload& workload) {
  const auto place = places_.find(workload);
  return place == places_.end() ? nullptr : place->second.first;
}

std::uint32_t WaitQueue::count_of_owner(const std::string& owner) const {
  return of_owners_.contains(owner) ? of_owners_.at(owner) : 0;
}

}  // namespace tuned::runtime
