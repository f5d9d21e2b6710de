#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/cluster/slurm/slurm.hpp"
#include "runtime/proto/control.pb.h"

namespace tuned::cluster {

/// Decides which Slurm jobs to submit and to end.
class Scaling {
 public:
  struct Submission {
    const SlurmPool* pool = nullptr;
    std::string node;
  };

  struct Release {
    Job job;
    std::string node_id;  ///< Empty where it has not joined. Otherwise the head must agree first.
  };

  struct Orders {
    std::vector<Submission> submit;
    std::vector<Release> release;
    std::vector<Job> failed;  ///< They have ended unasked, and never joined.
  };

  /// `head` lists the nodes and the pending demand. `jobs` are all pending or running Slurm jobs.
  [[nodiscard]] Orders plan(const std::vector<SlurmPool>& pools, const proto::Reply& head,
                            const std::vector<Job>& jobs, double now_s);
  /// Backs off: the pool submits nothing for a while after the last plan, longer each time.
  void on_failure(const std::string& pool);
  void on_submitted(const Job& job) { known_[job.id] = {job, now_s_}; }
  void on_released(const Job& job) { known_.erase(job.id); }

 private:
  struct Known {
    Job job;
    double needed_at_s = 0;
    bool has_joined = false;
  };

  struct Pause {
    double length_s = 0;
    double until_s = 0;
  };

  /// Updates `known_`, and returns the jobs that ended without ever joining.
  [[nodiscard]] std::vector<Job> follow(const proto::Reply& head, const std::vector<Job>& jobs);

  std::map<std::string, Known> known_;
  std::map<std::string, Pause> pauses_;
  double now_s_ = 0;
};

}  // namespace tuned::cluster
