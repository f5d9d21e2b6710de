#include "runtime/head/scheduler/wait_queue.hpp"

namespace tuned::runtime {

Line& WaitQueue::add(Want want, const std::string& likeness) {
  Line*& line = by_likeness_[likeness];
  if (line == nullptr) {
    line = &lines_[++last_line_];
    line->id = last_line_;
    line->likeness = likeness;
  }
  if (want.work != Work::trials_worker) ++of_owners_[want.claimant.owner];
  const std::uint64_t arrival = want.arrival;
  places_[want.tenant] = {line, arrival};
  line->wants.emplace(arrival, std::move(want));
  return *line;
}

Want WaitQueue::remove(const Tenant& tenant) {
  const auto [line, arrival] = places_.extract(tenant).mapped();
  Want want = std::move(line->wants.extract(arrival).mapped());
  if (want.work != Work::trials_worker && --of_owners_[want.claimant.owner] == 0) {
    of_owners_.erase(want.claimant.owner);
  }
  if (line->wants.empty()) {
    by_likeness_.erase(line->likeness);
    lines_.erase(lines_.find(line->id));
  }
  return want;
}

Line* WaitQueue::line_of(const Tenant& tenant) {
  const auto place = places_.find(tenant);
  return place == places_.end() ? nullptr : place->second.first;
}

std::uint32_t WaitQueue::count_of_owner(const std::string& owner) const {
  return of_owners_.contains(owner) ? of_owners_.at(owner) : 0;
}

}  // namespace tuned::runtime
