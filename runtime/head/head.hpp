#pragma once

#include <list>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/actors.hpp"
#include "runtime/head/leases.hpp"
#include "runtime/head/relay.hpp"

namespace tuned::runtime {

/// All of the head's decisions, with no I/O, thread or clock: an event goes in, actions come out.
class Head {
 public:
  using Actions = std::vector<HeadAction>;

  struct Settings {
    bool may_grow = true;  ///< False for a private cluster.
    /// For each user, the secret key that their processes show on direct links.
    std::map<std::string, net::Key> user_keys;
    Chance chance;
  };

  explicit Head(Settings settings);
  Head(const Head&) = delete;
  Head& operator=(const Head&) = delete;

  void on_peer(PeerId peer, Identity identity);
  [[nodiscard]] Actions on_message(PeerId sender, proto::ToHead message);
  [[nodiscard]] Actions on_peer_lost(PeerId peer);
  [[nodiscard]] Actions on_group_action(const std::string& group, const GroupLife::Action& action);
  /// Every few seconds.
  [[nodiscard]] Actions on_tick();

 private:
  struct Peer {
    PeerId id{};
    Identity identity;
    std::set<std::string> scopes;  ///< Those that end with it.
    /// The actors and groups to which it alone has handles, by id. They end with it too.
    std::map<std::string, Tenant::Kind> unshared;
    std::optional<PoolId> node;
  };

  /// Closed scopes whose workers have yet to exit.
  struct Closing {
    std::set<std::string> workers;
    std::vector<std::pair<PoolId, std::string>> folders;
    std::optional<Request> request;
  };

  void on_user_message(Peer& peer, proto::ToHead& message);
  void on_node_message(Peer& peer, proto::ToHead& message);
  void welcome(Peer& peer, const Request& request);
  void join(Peer& peer, const proto::Join& join);
  void spawn(Peer& peer, proto::Spawn spawn);
  void reserve(Peer& peer, const proto::Reserve& reserve);
  void remove_group(const std::string& id);
  void on_waiting(const Peer& peer, const proto::Waiting& waiting);
  void on_worker_ready(WorkerRecord& worker, proto::WorkerPlace place);
  void on_worker_exit(const std::string& id, proto::Ending ending);
  void lose_node(PoolId node);
  void close_scope(const std::string& id, std::optional<Request> request = {});
  void finish_closings();
  void evict(const Tenant& tenant, const std::string& why, bool forget);
  [[nodiscard]] Claimant claimant_below(const Peer& peer);
  [[nodiscard]] std::optional<PeerId> job_program(const Peer& peer);
  [[nodiscard]] Actions settle();

  Settings settings_;
  Outbox outbox_;
  Ledger ledger_;
  Nodes nodes_{ledger_};
  Scopes scopes_;
  Groups groups_{ledger_, nodes_};
  Placer placer_{ledger_, nodes_, groups_, outbox_, settings_.may_grow};
  Workers workers_{
      ledger_, nodes_, scopes_, placer_, outbox_, settings_.chance, settings_.user_keys};
  Actors actors_{nodes_, scopes_, placer_, workers_, outbox_};
  Leases leases_{scopes_, placer_, workers_, outbox_};
  Relay relay_{outbox_};
  std::map<PeerId, Peer> peers_;
  std::list<Closing> closings_;
};

}  // namespace tuned::runtime
