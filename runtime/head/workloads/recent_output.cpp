#include "runtime/head/workloads/recent_output.hpp"

#include <algorithm>

namespace tuned::runtime {
namespace {

constexpr std::size_t max_jobs_of_a_user = 32;
constexpr std::size_t max_bytes_of_a_job = std::size_t{1} << 20U;

std::size_t cost_of(const proto::Output& output) {
  constexpr std::size_t overhead_bytes = 512;
  return output.text().size() + overhead_bytes;
}

}  // namespace

void RecentOutput::add(const WorkerRecord& worker, const proto::Output& output) {
  std::list<Job>& jobs = jobs_[worker.user];
  if (const auto known = std::ranges::find(jobs, worker.claimant.job, &Job::id);
      known != jobs.end()) {
    jobs.splice(jobs.begin(), jobs, known);
  } else {
    jobs.push_front({.id = worker.claimant.job});
    if (jobs.size() > max_jobs_of_a_user) jobs.pop_back();
  }
  Job& job = jobs.front();
  job.entries.push_back({++last_number_,
                         {job.id, worker.claimant.owner, worker.owner, worker.claimant.actor},
                         output});
  job.bytes += cost_of(output);
  for (; job.bytes > max_bytes_of_a_job; job.entries.pop_front()) {
    job.bytes -= cost_of(job.entries.front().output);
    job.last_dropped = job.entries.front().number;
  }
}

std::set<std::string> RecentOutput::ids(const std::string& start, const Viewer& viewer) const {
  std::set<std::string> found;
  for (const auto& [user, jobs] : jobs_) {
    if (!viewer.sees(user)) continue;
    for (const Job& job : jobs) {
      for (const Entry& entry : job.entries) {
        std::ranges::copy_if(entry.ids, std::inserter(found, found.end()),
                             [&start](const std::string& id) { return id.starts_with(start); });
      }
    }
  }
  return found;
}

void RecentOutput::read(std::uint64_t after, const Viewer& viewer, proto::Logs& logs) const {
  logs.set_cursor(last_number_);
  for (const auto& [user, jobs] : jobs_) {
    if (!viewer.sees(user)) continue;
    for (const Job& job : jobs) {
      for (const Entry& entry : job.entries) {
        if (entry.number <= after || std::ranges::count(entry.ids, logs.id()) == 0) continue;
        *logs.add_outputs() = entry.output;
        logs.set_was_cut(job.last_dropped > after);
      }
    }
  }
}

}  // namespace tuned::runtime
