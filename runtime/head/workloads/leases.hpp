#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/head/workloads/workers.hpp"

namespace tuned::runtime {

/// Workers lent to callers, who send them tasks and sessions directly.
class Leases {
 public:
  struct Record {
    proto::RequestLease asked;
    PeerId holder{};
    ResourceRequest request;
    std::string worker;
    bool is_recalled = false;
    bool is_doubted = false;  ///< Its holder has reconnected, and has yet to confirm it.
  };

  Leases(Scopes& scopes, Scheduler& scheduler, Workers& workers, Outbox& outbox)
      : scopes_(scopes), scheduler_(scheduler), workers_(workers), outbox_(outbox) {}

  /// Enqueues a request for a lease. A refusal goes to `holder` as a LeaseState.
  void request(proto::RequestLease asked, PeerId holder, const std::string& user,
               const Claimant& claimant);
  /// Gives the id of the worker that it kills, if any.
  std::string give_back(const proto::ReturnLease& lease, PeerId holder);
  /// Ends the lease, kills its worker, and tells its holder `why`.
  void end(const std::string& id, const std::string& why, ErrorCode code = ErrorCode::unavailable);
  /// Likewise, but as a failure of its work, which its holder may try again.
  void fail(const std::string& id, const std::string& why);
  [[nodiscard]] const Record& at(const std::string& id) const { return leases_.at(id); }
  [[nodiscard]] const std::unordered_map<std::string, Record>& all() const { return leases_; }

  void on_placed(const std::string& id, const Allocation& allocation);
  void on_worker_ready(const WorkerRecord& worker);
  /// Call before end(), to stop a task's worker gently: it may be idle after its last task. Not if
  /// `program` holds the lease, since a program has returned its idle leases by then.
  void spare_worker(const std::string& id, PeerId program);
  void on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending);
  void on_peer_lost(PeerId peer);
  /// Asks the holder to return the lease, if it still exists, after this task or at a checkpoint.
  void recall(const std::string& id);
  void on_can_leave(const std::string& id, PeerId holder);

  [[nodiscard]] const ResourceRequest& recover(const proto::RequestLease& asked, PeerId holder,
                                               const WorkerRecord& worker);
  void on_peer_back(PeerId peer);
  /// Answers a resent request with the lease's state. False if it must be handled as a new one.
  bool restate(const proto::RequestLease& asked, PeerId holder);
  /// Ends the leases that a reconnected peer has not confirmed.
  void on_caught_up(PeerId peer);

 private:
  proto::LeaseState& tell(PeerId holder, const std::string& id);
  void remove(const std::string& id);

  Scopes& scopes_;
  Scheduler& scheduler_;
  Workers& workers_;
  Outbox& outbox_;
  std::unordered_map<std::string, Record> leases_;
  std::map<PeerId, std::set<std::string>> held_;
};

}  // namespace tuned::runtime
