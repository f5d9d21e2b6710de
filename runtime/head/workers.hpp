#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/actions.hpp"
#include "runtime/head/placer.hpp"

namespace tuned::runtime {

/// The head's only sources of chance, so that a test or a simulation can seed them.
struct Chance {
  std::function<std::string()> id = net::random_id;
  std::function<net::KeyPair()> keys = net::KeyPair::generate;
};

struct WorkerRecord {
  std::string id;
  std::string owner;
  std::string label;
  PoolId node{};
  PeerId program{};  ///< Where its output goes.
  net::Key key;
  std::string kind;  ///< Equal for workers of one node that may stand in for each other.
  std::vector<std::uint32_t> gpus;
  std::optional<proto::WorkerPlace> place;  ///< Set once it is ready.
  std::optional<Tenant> tenant;
  std::optional<GrantId> grant;  ///< Kept until it exits, or is idle.
  Claimant claimant;
  int idle_ticks = 0;
  std::optional<proto::StopWorker::Manner> stopping;
};

/// The worker processes of all nodes: starts them, keeps idle ones for reuse, and stops them.
class Workers {
 public:
  Workers(Ledger& ledger, const Nodes& nodes, Scopes& scopes, Placer& placer, Outbox& outbox,
          const Chance& chance, const std::map<std::string, net::Key>& user_keys)
      : ledger_(ledger),
        nodes_(nodes),
        scopes_(scopes),
        placer_(placer),
        outbox_(outbox),
        chance_(chance),
        user_keys_(user_keys) {}

  /// Gives `want` a worker of `owner`'s on `seat`: an idle one, unless it is to be an actor.
  WorkerRecord& hire(const Want& want, const Seat& seat, const proto::Demand& demand,
                     const std::string& owner, const proto::ActorBody* actor);
  /// Frees its resources, and keeps it for a while.
  void rest(const std::string& id);
  /// Its resources are freed when it has exited. Only a harsher manner changes an earlier one.
  void stop(const std::string& id, proto::StopWorker::Manner manner);
  /// Takes out a worker that is gone.
  WorkerRecord remove(const std::string& id);
  void on_tick();

  [[nodiscard]] WorkerRecord* find(const std::string& id);
  [[nodiscard]] std::vector<std::string> on_node(PoolId node) const;

 private:
  WorkerRecord& start(WorkerRecord worker, const Want& want, const proto::Demand& demand,
                      const proto::ActorBody* actor);
  void free_resources(WorkerRecord& worker);

  Ledger& ledger_;
  const Nodes& nodes_;
  Scopes& scopes_;
  Placer& placer_;
  Outbox& outbox_;
  const Chance& chance_;
  const std::map<std::string, net::Key>& user_keys_;
  std::unordered_map<std::string, WorkerRecord> workers_;
  std::map<PoolId, std::list<std::string>> idle_;  ///< The last to be used comes first.
};

}  // namespace tuned::runtime
