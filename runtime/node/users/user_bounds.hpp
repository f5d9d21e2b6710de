#pragma once

#include <functional>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "runtime/node/host/node_options.hpp"
#include "runtime/node/users/writer_watch.hpp"
#include "runtime/process/launcher/spawner.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/store/server/store_server.hpp"

namespace tuned::runtime {

/// The most processes and threads that one user may have: half of what this process could start.
[[nodiscard]] std::uint64_t max_processes_of_a_user();

/// Keeps each user's workers within that user's bounds on a node. For the node's thread.
class UserBounds {
 public:
  /// A worker's charges against its user's quotas, released when this is destroyed.
  struct Admission {
    Charge worker;
    Charge descriptors;
  };
  using Report = std::function<void(proto::ToHead)>;

  /// `store` must outlive it. `kill` is given a worker's id, on any thread.
  UserBounds(const NodeOptions& options, StoreServer& store, WriterWatch::OnOverrun kill);

  /// Whether the cluster has more than one user. Otherwise there are no bounds.
  void set_shared(bool is_shared);
  /// Throws `limit_exceeded`.
  [[nodiscard]] Admission admit_worker(const std::string& user);
  void on_started(const proto::WorkerSetup& setup, const Program& program);
  /// Passes on a WorkerProcess's report, perhaps later and on another thread. If the worker has
  /// overrun its user's disk quota, its Ending is rewritten to say so.
  void on_report(proto::ToHead report, const Report& pass_on);

  /// Whether a full disk is one user's doing, and so no reason to close the node.
  [[nodiscard]] bool is_clearing_disk() { return watch_ && watch_->is_clearing_disk(); }
  /// Whether a worker's code or files were refused for one of its user's bounds.
  [[nodiscard]] bool is_at_bound(const Error& error);
  /// Before the store goes.
  void close();

 private:
  /// A file system with temporary folders, other than the state's.
  struct OtherDisk {
    OtherDisk(const std::filesystem::path& folder, const std::string& node,
              WriterWatch::OnOverrun kill)
        : quota(folder, node), watch(folder, quota, std::move(kill)) {}

    store::DiskQuota quota;
    WriterWatch watch;
  };

  /// Counts `folder` against `user`'s disk quota. `name` is its path as workers see it.
  void count(const std::string& user, const store::WritableFolder& folder, const std::string& name);
  [[nodiscard]] std::vector<WriterWatch*> watches();

  std::filesystem::path state_;
  std::string node_;
  StoreServer& store_;
  WriterWatch::OnOverrun kill_;
  Quota workers_;
  /// Workers that were started before there was a watch.
  std::map<std::string, std::tuple<std::string, std::filesystem::path, pid_t>> unwatched_;
  std::optional<WriterWatch> watch_;  ///< Only once the node has been shared.
  std::map<dev_t, OtherDisk> other_disks_;
};

}  // namespace tuned::runtime
