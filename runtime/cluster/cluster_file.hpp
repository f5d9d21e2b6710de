// The file that `tuned up` reads, which docs/starting.md describes.
#pragma once

#include <filesystem>
#include <string>
#include <tuned/env.hpp>
#include <tuned/error.hpp>
#include <tuned/resources.hpp>
#include <vector>

#include "runtime/base/shell_words.hpp"

namespace tuned::cluster {

/// How a daemon is started, wherever that is.
struct NodeSettings {
  Resources resources{};
  bool states_gpus = false;  ///< Otherwise they are detected.
  Variables labels{};
  Variables env{};
  std::vector<std::string> setup{};  ///< Shell commands.
  Words flags{};
};

struct Machine {
  std::string name{};
  std::string host{};  ///< Empty for this machine, which needs no ssh.
  std::string user{};
  int port = 0;
  std::filesystem::path key{};
  Words ssh_options{};
  std::string folder = ".tuned-cluster";  ///< On that host, relative to the user's home.
  NodeSettings settings{};
};

/// Nodes that are Slurm jobs, all alike.
struct SlurmPool {
  std::string name = "slurm";
  int min_nodes = 0;
  int max_nodes = 0;
  double time_limit_s = 3600;
  double idle_timeout_s = 300;
  double drain_timeout_s = 60;
  Words options{};  ///< For sbatch.
  NodeSettings settings{};
};

struct ClusterFile {
  std::string name{};
  Machine head{};
  std::string address{};  ///< By which nodes reach the head. Empty: it finds its own.
  std::vector<Machine> nodes{};
  std::vector<SlurmPool> pools{};
  std::vector<std::string> ignored_keys{};  ///< Of a file that was written for Ray.
  std::string text{};                       ///< Only where it has pools.

  /// Names the cluster's folder on each host. Equal for files with the same name and head.
  [[nodiscard]] std::string id() const;
};

/// Throws `invalid_argument`, with the line and the likely fix.
[[nodiscard]] ClusterFile read_cluster_file(const std::filesystem::path& path);

/// A node that is a job has this label, with the job's id.
constexpr const char* job_label = "slurm.job";

}  // namespace tuned::cluster
