#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <variant>

#include "runtime/base/thread_pool.hpp"
#include "runtime/node/host/node_options.hpp"
#include "runtime/node/users/confinements.hpp"
#include "runtime/node/users/user_folders.hpp"
#include "runtime/process/launcher/spawner.hpp"
#include "runtime/proto/control.pb.h"
#include "runtime/store/server/store_server.hpp"

namespace tuned::runtime {

/// All that a worker needs on the node before its process starts.
struct Prepared {
  std::string program_key;
  std::shared_ptr<const Program> program;
  proto::WorkerSetup setup;
  std::uint64_t memory_bytes = 0;
};

/// A worker that failed before its process was started.
struct FailedStart {
  std::string worker;
  Error error{ErrorCode::unavailable, ""};

  /// Whether the node is at fault: not for a bad or cancelled request, or files lost at the origin.
  [[nodiscard]] bool is_nodes_own() const {
    return error.code() != ErrorCode::invalid_argument && error.code() != ErrorCode::cancelled &&
           error.code() != ErrorCode::not_found;
  }
};

/// Fetches workers' code and files, and makes and removes their folders. What may take long happens
/// on other threads, and no user waits for another's files.
class Preparer {
 public:
  using Done = std::function<void(std::variant<Prepared, Error>)>;

  /// All must outlive it. `confinements` is null where the node confines nobody.
  Preparer(const NodeOptions& options, StoreServer& store, UserFolders& folders,
           Confinements* confinements)
      : options_(options), store_(store), folders_(folders), confinements_(confinements) {}
  Preparer(const Preparer&) = delete;
  Preparer& operator=(const Preparer&) = delete;
  /// Waits for what is under way, and drops the rest.
  ~Preparer() { is_ending_ = true; }

  /// `done` runs on any thread.
  void prepare(proto::StartWorker order, Done done);
  /// Sets the head node's store, which changes when the head restarts. None while disconnected.
  void set_home(std::optional<net::Endpoint> store);
  /// Forgets the installed programs, so that each is checked, and reinstalled if it is missing.
  void forget_programs();
  void remove_folder(const std::filesystem::path& folder);
  /// Forgets the confined programs of a scope that has ended.
  void drop_programs(const std::string& scope);
  /// Removes the programs and folders of a user who has been removed, in the background.
  void forget(const std::string& user);

 private:
  /// Runs `task` on the user's strand, after their earlier tasks.
  void run_for(const std::string& user, store::ThreadPool::Task task);
  /// Pins the code's folder in the cache, and looks up its program if that is already installed.
  [[nodiscard]] Prepared recall(const proto::StartWorker& order, const proto::Launch& launch);
  [[nodiscard]] Prepared prepare(proto::StartWorker& order, proto::Launch launch,
                                 Prepared prepared);
  [[nodiscard]] std::filesystem::path fetch_file(const std::string& user, const proto::File& file,
                                                 const net::Endpoint& origin);
  [[nodiscard]] Variables environment(const proto::StartWorker& order, const proto::Launch& launch,
                                      bool has_own_home) const;
  [[nodiscard]] bool is_confined(const proto::WorkerIdentity& worker) const {
    return confinements_ != nullptr && worker.user_number() != 0;
  }

  const NodeOptions& options_;
  StoreServer& store_;
  UserFolders& folders_;
  Confinements* confinements_;
  std::mutex mutex_;
  std::optional<net::Endpoint> home_;
  std::map<std::string, std::shared_ptr<const Program>> programs_;
  std::map<std::string, std::shared_ptr<store::ThreadPool::Strand>>
      strands_;  ///< By user. Not guarded.
  std::atomic<bool> is_ending_ = false;
  net::LoopThread thread_{"tuned-clean"};
  store::ThreadPool thread_pool_;  // Last, since its tasks use the rest.
};

}  // namespace tuned::runtime
