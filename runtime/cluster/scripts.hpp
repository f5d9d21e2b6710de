// The shell scripts that start and stop daemons. Every value in them is quoted, and they travel on
// standard input, so no ticket or variable is on a command line.
#pragma once

#include <string>

#include "runtime/cluster/cluster_file.hpp"

namespace tuned::cluster {

/// Identifies this release, so that a script can find it on a host or ask for a copy.
struct Release {
  std::string version;     ///< As --version prints it.
  std::string archive_id;  ///< The id of this very build.
  std::string path;        ///< Of the program, on this machine.
};

/// Starts the head. Reports `lacks` with a folder for the archive; or else `started` where the head
/// was not running, `admin` and `node` with the tickets, and `program`.
[[nodiscard]] std::string head_script(const ClusterFile& cluster, const Release& release);
/// Starts a node. Reports `lacks`, or else `started` where the node was not running.
[[nodiscard]] std::string node_script(const ClusterFile& cluster, const Machine& node,
                                      const Release& release, const std::string& ticket);
/// For the head's host. Reports `nodes` with the output of `tuned nodes --json`.
[[nodiscard]] std::string listing_script(const ClusterFile& cluster, const std::string& program);
/// Reports `log` with the end of the daemon's log.
[[nodiscard]] std::string log_script(const ClusterFile& cluster, const Machine& machine);
/// These two report `stopped` for each daemon that was running.
[[nodiscard]] std::string stop_nodes_script(const ClusterFile& cluster, const Machine& machine);
[[nodiscard]] std::string stop_head_script(const ClusterFile& cluster);

/// The batch script of one node of `pool`.
[[nodiscard]] std::string job_script(const SlurmPool& pool, const std::string& node,
                                     const std::string& program, const std::string& ticket_path);

/// sbatch, with the options that all of the pool's jobs share.
[[nodiscard]] Words sbatch_for(const SlurmPool& pool);

}  // namespace tuned::cluster
