#pragma once

#include <array>
#include <deque>
#include <list>
#include <map>
#include <set>
#include <string>

#include "runtime/head/workloads/workers.hpp"

namespace tuned::runtime {

/// The end of what the workers of each user's latest jobs have printed, in memory alone.
class RecentOutput {
 public:
  void add(const WorkerRecord& worker, const proto::Output& output);
  void forget(const std::string& user) { jobs_.erase(user); }

  /// The ids, starting with `start`, of the jobs, experiments, trials and actors with output here.
  [[nodiscard]] std::set<std::string> ids(const std::string& start, const Viewer& viewer) const;
  /// Adds what `logs.id()` has printed since the cursor `after`.
  void read(std::uint64_t after, const Viewer& viewer, proto::Logs& logs) const;

 private:
  struct Entry {
    std::uint64_t number = 0;
    std::array<std::string, 4> ids;
    proto::Output output;
  };
  struct Job {
    std::string id;
    std::deque<Entry> entries;
    std::size_t bytes = 0;
    std::uint64_t last_dropped = 0;
  };

  std::map<std::string, std::list<Job>> jobs_;  ///< By user. The last to print comes first.
  std::uint64_t last_number_ = 0;
};

}  // namespace tuned::runtime
