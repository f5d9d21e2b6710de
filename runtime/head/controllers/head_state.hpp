#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/references/object_collector.hpp"
#include "runtime/head/state/forwarding.hpp"
#include "runtime/head/state/peer_sessions.hpp"
#include "runtime/head/workloads/deadlocks.hpp"
#include "runtime/head/workloads/directory.hpp"

namespace tuned::runtime {

struct HeadSettings {
  bool may_grow = true;  ///< False for a private cluster.
  bool has_env_hook = false;
  bool keeps_journal = false;
  int node_timeout_s = 30;
  int preempt_after_s = 60;             ///< 0: never.
  std::uint64_t user_memory_bytes = 0;  ///< 0: the default.
  RandomSource random;
};

/// A program, a worker or a node that is connected to the head, or is expected back.
struct PeerRecord {
  PeerId id{};
  Identity identity;
  std::set<std::string> scopes;  ///< The scopes that close when this peer ends.
  /// The actors and groups to which only this peer has handles, by id. They end with it too.
  std::map<std::string, Workload::Kind> unshared;
  std::optional<PoolId> node;
  std::set<std::string> node_watches;
  bool has_spoken = false;
  std::optional<int> silent_s;               ///< Seconds since a program's last pong.
  std::vector<std::string> doubted_workers;  ///< Workers that a reconnected node has yet to list.
  std::string job;                           ///< Of a program.

  /// The peer's process name, as in a proto::Stamp.
  [[nodiscard]] const std::string& process() const { return job.empty() ? identity.worker : job; }
};

/// The tables that the head's controllers share.
struct HeadState {
  explicit HeadState(HeadSettings given) : settings(std::move(given)) {}
  HeadState(const HeadState&) = delete;
  HeadState& operator=(const HeadState&) = delete;

  /// The Claimant for work that `peer` starts: one level deeper than the peer's own.
  [[nodiscard]] Claimant claimant_below(const PeerRecord& peer);
  /// Whether `creator` alone has handles to the actor or group `id`.
  [[nodiscard]] bool is_unshared(PeerId creator, const std::string& id) const;
  /// The worker that alone has handles to this actor or group. Null where there is none.
  [[nodiscard]] const WorkerRecord* sole_holder(const Workload& workload) const;
  /// Marks the journal entry of the actor or group `id` for rewriting.
  void touch_workload(const std::string& id);
  /// Tells the worker's actor or lease that the worker has ended.
  void tell_workload(const WorkerRecord& worker, proto::Ending ending);
  void on_nodes_changed();

  HeadSettings settings;
  Outbox outbox{settings.keeps_journal};
  PeerSessions peer_sessions{outbox};
  Users users{outbox, settings.random};
  Ledger ledger;
  Nodes nodes{ledger, outbox};
  Scopes scopes{outbox};
  Groups groups{ledger, nodes, outbox};
  Scheduler scheduler{ledger, nodes, groups, outbox, settings.may_grow};
  Workers workers{ledger,          nodes,     groups,
                  scopes,          scheduler, outbox,
                  settings.random, users,     settings.has_env_hook};
  Actors actors{nodes, scopes, scheduler, workers, outbox};
  Leases leases{scopes, scheduler, workers, outbox};
  Deadlocks deadlocks{{ledger, nodes, scopes, groups, scheduler, workers, leases,
                       [this](const Workload& workload) { return sole_holder(workload); }},
                      outbox};
  Forwarding forwarding{outbox};
  RecentOutput output;
  Directory directory{{users, nodes, scopes, groups, scheduler, workers, actors, leases, output}};
  std::map<PeerId, PeerRecord> peers;
  std::unordered_map<std::string, PeerId> worker_peers;  ///< Lasting peers, by worker id.
  ObjectCollector object_collector{nodes, scopes, outbox};
};

}  // namespace tuned::runtime
