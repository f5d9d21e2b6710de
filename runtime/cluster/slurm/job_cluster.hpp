#pragma once

#include <functional>
#include <future>
#include <optional>
#include <string>

#include "net/fd.hpp"
#include "runtime/base/child/command.hpp"
#include "runtime/base/shell_words.hpp"
#include "runtime/cluster/admin_link.hpp"
#include "runtime/head/head_server.hpp"
#include "runtime/node/node_server.hpp"

namespace tuned::cluster {

/// A cluster that lasts as long as this object: a head in this process, and a node on each host of
/// the Slurm job that it runs in. It needs no shared folder, and leaves no ticket on a disk.
class JobCluster {
 public:
  /// `own` is for the head's node. Throws Error, also outside a job.
  JobCluster(runtime::NodeOptions own, const Words& node_flags);
  JobCluster(const JobCluster&) = delete;
  JobCluster& operator=(const JobCluster&) = delete;
  ~JobCluster();

  /// Waits for the nodes, not long for stragglers, and returns a summary. Throws if none joins.
  [[nodiscard]] std::string await_nodes(const std::function<bool()>& is_unwanted);
  /// The admin ticket's path, valid for this user's processes on this host.
  [[nodiscard]] std::string ticket_path() const;

 private:
  /// The live nodes, except the head's own.
  [[nodiscard]] std::vector<proto::NodeRow> nodes();
  void stop_nodes();

  std::string job_;
  unsigned hosts_;
  net::KeyPair admin_keys_ = net::KeyPair::generate();
  net::KeyPair node_keys_ = net::KeyPair::generate();
  runtime::HeadServer head_;
  std::optional<runtime::NodeServer> own_node_;
  AdminLink link_;
  net::Fd ticket_;
  std::stop_source stop_;
  std::shared_future<runtime::CommandResult> srun_;
};

}  // namespace tuned::cluster
