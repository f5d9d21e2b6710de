// The cluster's commands. Each returns the exit status, or throws Error.
#pragma once

#include <string>
#include <vector>

#include "runtime/cli/node_flags.hpp"

namespace tuned::cli {

struct HeadFlags {
  std::string listen = "0.0.0.0:0";
  std::string advertise;
  std::string env_hook;
  std::string node_timeout = "30s";
  std::string preempt_after = "1m";
  std::string user_memory;
  std::string slurm;
  NodeFlags node;
};

struct LaunchFlags {
  std::string file;
  std::string timeout = "10m";
  bool json = false;
  std::string version;  ///< As --version prints it.
};

struct ListFlags {
  std::string cluster;
  bool json = false;
  bool is_private = false;
};

int bring_up(const LaunchFlags& flags);
int bring_down(const LaunchFlags& flags);
int run_in_allocation(const std::vector<std::string>& command,
                      const std::vector<std::string>& node_flags);
int run_head(const HeadFlags& flags);
int run_node(const std::string& ticket_path, const NodeFlags& flags);
int show_status(const ListFlags& flags);
int show_nodes(const ListFlags& flags);
int show_actors(const ListFlags& flags);
int show_groups(const ListFlags& flags);
int show_jobs(const ListFlags& flags, bool with_trials);
/// `id` may be empty. Here and below, the start of an id will do.
int show_why(const ListFlags& flags, const std::string& id);
int show_logs(const ListFlags& flags, const std::string& id, bool follow);
int stop(const ListFlags& flags, const std::string& id);
int show_env(const ListFlags& flags, const std::vector<std::string>& names);
int show_layers(const ListFlags& flags, const std::string& id);
int add_user(const ListFlags& flags, const std::string& name, double weight);
int remove_user(const ListFlags& flags, const std::string& name);
int show_users(const ListFlags& flags);

}  // namespace tuned::cli
