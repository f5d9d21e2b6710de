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
    bool is_doubted = false;  ///< Its holder is back, and has yet to say that it still has it.
  };

  Leases(Scopes& scopes, Scheduler& scheduler, Workers& workers, Outbox& outbox)
      : scopes_(scopes), scheduler_(scheduler), workers_(workers), outbox_(outbox) {}

  /// A refusal goes to `holder` as the lease's state.
  void request(proto::RequestLease asked, PeerId holder, const std::string& user,
               const Claimant& claimant);
  void give_back(const proto::ReturnLease& lease, PeerId holder);
  /// Takes it away, with its worker, and tells its holder `why`.
  void end(const std::string& id, const std::string& why, ErrorCode code = ErrorCode::unavailable);
  /// Likewise, but as a failure of its work, which its holder may try again.
  void fail(const std::string& id, const std::string& why);
  [[nodiscard]] const Record& at(const std::string& id) const { return leases_.at(id); }
  [[nodiscard]] const std::unordered_map<std::string, Record>& all() const { return leases_; }

  void on_placed(const std::string& id, const Allocation& allocation);
  void on_worker_ready(const WorkerRecord& worker);
  /// Before end(): lets a task's worker end in order, unless `program` holds it, which has given
  /// back its idle ones. Another holder keeps an idle worker for a moment after its last task.
  void spare_worker(const std::string& id, PeerId program);
  void on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending);
  void on_peer_lost(PeerId peer);
  /// Asks back those of the tasks' leases that the placer wants for others.
  void recall();
  /// Asks for it back after the present task, or at the next checkpoint. It may have ended.
  void recall(const std::string& id);
  void on_can_leave(const std::string& id, PeerId holder);

  [[nodiscard]] const ResourceRequest& recover(const proto::RequestLease& asked, PeerId holder,
                                               const WorkerRecord& worker);
  void on_peer_back(PeerId peer);
  /// Tells its holder how it stands. False where it is yet to be asked for.
  bool restate(const proto::RequestLease& asked, PeerId holder);
  /// Ends those that it has not spoken of.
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
