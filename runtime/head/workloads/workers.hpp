#pragma once

#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/scheduler/scheduler.hpp"
#include "runtime/head/state/actions.hpp"
#include "runtime/head/state/look_up.hpp"
#include "runtime/head/state/users.hpp"

namespace tuned::runtime {

struct WorkerRecord {
  std::string id;
  std::string user;
  std::string owner;
  std::string label;
  PoolId node{};
  PeerId program{};  ///< Where its output goes.
  net::Key key;
  std::string kind;  ///< Equal for workers of one node that may stand in for each other.
  std::vector<std::uint32_t> gpus;
  std::optional<proto::WorkerPlace> place;  ///< Set once it is ready.
  std::optional<Workload> workload;
  std::optional<GrantId> grant;  ///< Kept until it exits, or is idle.
  std::optional<std::pair<std::string, std::uint32_t>> bundle;  ///< Of its grant: group and index.
  Claimant claimant;
  int idle_ticks = 0;
  std::optional<proto::StopWorker::Manner> stopping;
  std::vector<std::string> hook_names;  ///< The variables that the hook gave it.
};

/// The Ending of a worker that was lost through no fault of its own. `phrase` follows its name.
[[nodiscard]] proto::Ending lost(std::string phrase);

/// The worker processes of all nodes: starts them, keeps idle ones for reuse, and stops them.
class Workers {
 public:
  Workers(Ledger& ledger, const Nodes& nodes, const Groups& groups, Scopes& scopes,
          Scheduler& scheduler, Outbox& outbox, const RandomSource& random, const Users& users,
          bool has_hook)
      : ledger_(ledger),
        nodes_(nodes),
        groups_(groups),
        scopes_(scopes),
        scheduler_(scheduler),
        outbox_(outbox),
        random_(random),
        users_(users),
        has_hook_(has_hook) {}

  /// Gives `request` a worker of `owner` on `allocation`. Reuses an idle one, except for an actor.
  WorkerRecord& hire(const ResourceRequest& request, const Allocation& allocation,
                     const proto::Demand& demand, const std::string& owner,
                     const proto::ActorBody* actor);
  /// Makes the worker idle: frees its resources, and keeps it a while for reuse.
  void rest(const std::string& id);
  /// Stops the worker, whose resources are freed when it exits. A repeat can only be harsher.
  void stop(const std::string& id, proto::StopWorker::Manner manner);
  /// Kills the user's workers, and clears their `user`, since a new user may take that name.
  void kill_all_of(const std::string& user);
  /// Resends the worker's stop order to `node`, or a kill order if the head does not know it.
  void repeat_stop(const std::string& id, PeerId node);
  void recover(WorkerRecord worker);
  /// Takes out a worker that is gone.
  WorkerRecord remove(const std::string& id);
  void on_tick();
  void on_hook_result(const std::string& id, const HookResult& result);
  /// Returns the workers whose start was cancelled since the last call, before their node heard of
  /// them. The caller treats each as having exited with that Ending.
  [[nodiscard]] std::map<std::string, proto::Ending> take_unstarted() {
    return std::exchange(unstarted_, {});
  }

  [[nodiscard]] WorkerRecord* find(const std::string& id) { return look_up(workers_, id); }
  [[nodiscard]] const WorkerRecord* find(const std::string& id) const {
    return look_up(workers_, id);
  }
  [[nodiscard]] const WorkerRecord* find_by_key(const net::Key& key) const;
  [[nodiscard]] std::vector<std::string> on_node(PoolId node) const;
  /// The workers that `node` has been told to start: not those that await the env hook.
  [[nodiscard]] std::vector<std::string> ordered_on(PoolId node) const;
  [[nodiscard]] const std::unordered_map<std::string, WorkerRecord>& all() const {
    return workers_;
  }

 private:
  WorkerRecord& start(WorkerRecord worker, const ResourceRequest& request,
                      const proto::Demand& demand, const proto::ActorBody* actor,
                      const std::string& program_key);
  void ask_hook(const WorkerRecord& worker, proto::StartWorker order);
  void free_resources(WorkerRecord& worker);

  Ledger& ledger_;
  const Nodes& nodes_;
  const Groups& groups_;
  Scopes& scopes_;
  Scheduler& scheduler_;
  Outbox& outbox_;
  const RandomSource& random_;
  const Users& users_;
  bool has_hook_;
  std::unordered_map<std::string, WorkerRecord> workers_;
  std::unordered_map<net::Key, std::string> ids_by_key_;
  std::unordered_map<std::string, proto::StartWorker> awaiting_hook_;
  std::map<std::string, proto::Ending> unstarted_;
  std::map<PoolId, std::list<std::string>> idle_;  ///< The last to be used comes first.
};

}  // namespace tuned::runtime
