// Slurm's commands. All throw Error, with what Slurm said.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include "runtime/cluster/cluster_file.hpp"

namespace tuned::cluster {

struct Job {
  std::string id;
  std::string node;  ///< The name that it has, or will have once it runs.
};

/// The jobs of one head, which are known by their name, so that they are found after its restart.
class Slurm {
 public:
  /// `state` is the head's folder, which the jobs must see.
  Slurm(const std::filesystem::path& state, const std::string& head_id, std::stop_token stop);

  /// The pending and running jobs.
  [[nodiscard]] std::vector<Job> jobs() const;
  [[nodiscard]] Job submit(const SlurmPool& pool, const std::string& node) const;
  /// A node that runs gets SIGTERM.
  void cancel(const Job& job) const;
  [[nodiscard]] std::filesystem::path log_of(const std::string& node) const;
  /// Whether this head has ever submitted a job.
  [[nodiscard]] bool is_used() const;

 private:
  [[nodiscard]] std::string call(Words words, std::string input = {}) const;

  std::filesystem::path state_;
  std::string program_;
  std::string job_name_;
  std::stop_token stop_;
};

}  // namespace tuned::cluster
