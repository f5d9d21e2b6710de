#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

RequestQueue& WaitQueue::add(ResourceRequest request, const std::string& likeness) {
  RequestQueue*& queue = by_likeness_[likeness];
  if (queue == nullptr) {
    queue = &queues_[++last_queue_];
    queue->id = last_queue_;
    queue->likeness = likeness;
  }
  if (request.work != Work::trials_worker) ++of_owners_[request.claimant.owner];
  const std::uint64_t arrival = request.arrival;
  places_[request.workload] = {queue, arrival};
  queue->requests.emplace(arrival, std::move(request));
  return *queue;
}

ResourceRequest WaitQueue::remove(const Workload& workload) {
  const auto [queue, arrival] = places_.extract(workload).mapped();
  ResourceRequest request = std::move(queue->requests.extract(arrival).mapped());
  if (request.work != Work::trials_worker && --of_owners_[request.claimant.owner] == 0) {
    of_owners_.erase(request.claimant.owner);
  }
  if (queue->requests.empty()) {
    by_likeness_.erase(queue->likeness);
    queues_.erase(queues_.find(queue->id));
  }
  return request;
}

RequestQueue* WaitQueue::queue_of(const Workload& workload) {
  const auto place = places_.find(workload);
  return place == places_.end() ? nullptr : place->second.first;
}

std::uint32_t WaitQueue::count_of_owner(const std::string& owner) const {
  return of_owners_.contains(owner) ? of_owners_.at(owner) : 0;
}

}  // namespace tuned::runtime
