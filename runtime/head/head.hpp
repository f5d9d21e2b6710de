#pragma once

#include <list>
#include <map>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/head/deadlocks.hpp"
#include "runtime/head/directory.hpp"
#include "runtime/head/forwarding.hpp"
#include "runtime/head/object_places.hpp"
#include "runtime/head/presence.hpp"
#include "runtime/head/references.hpp"

namespace tuned::runtime {

/// All of the head's decisions, with no I/O, thread or clock: an event goes in, actions come out.
class Head {
 public:
  using Actions = std::vector<HeadAction>;

  struct Settings {
    bool may_grow = true;  ///< False for a private cluster.
    bool has_env_hook = false;
    bool keeps_journal = false;
    int node_timeout_s = 30;
    int preempt_after_s = 60;             ///< 0: never.
    std::uint64_t user_memory_bytes = 0;  ///< 0: the default.
    Chance chance;
  };

  explicit Head(Settings settings) : settings_(std::move(settings)) {}
  Head(const Head&) = delete;
  Head& operator=(const Head&) = delete;

  /// First of all, with the entries of the journal. Throws where they make no sense.
  [[nodiscard]] Actions on_start(const std::vector<std::string>& journal = {});
  // These three take a link, and actions name links.
  void on_peer(PeerId link, Identity identity);
  [[nodiscard]] Actions on_message(PeerId link, proto::ToHead message);
  [[nodiscard]] Actions on_peer_lost(PeerId link);
  [[nodiscard]] Actions on_group_action(const std::string& group, const GroupLife::Action& action);
  [[nodiscard]] Actions on_users_saved(std::uint64_t version, const std::optional<Error>& error);
  [[nodiscard]] Actions on_hook_result(const std::string& worker, const HookResult& result);
  /// `user` waits at the relay for the worker or store with the key `listener`, which is to dial in
  /// with `pass`. Nothing where there is none, or the worker is another user's.
  [[nodiscard]] Actions on_relay_call(const std::string& user, const net::Key& listener,
                                      const net::Key& pass);
  /// Every few seconds.
  [[nodiscard]] Actions on_tick();
  [[nodiscard]] Actions on_second();

  /// What the journal holds, once every Save so far is in it.
  [[nodiscard]] EntryChanges whole_state() const;
  [[nodiscard]] std::string name_on_nodes(const std::string& user) const;
  /// For what the head keeps for one user, and again for what waits on their links.
  [[nodiscard]] std::uint64_t user_memory_bound() const;

 private:
  struct Peer {
    PeerId id{};
    Identity identity;
    std::set<std::string> scopes;  ///< Those that end with it.
    /// The actors and groups to which it alone has handles, by id. They end with it too.
    std::map<std::string, Tenant::Kind> unshared;
    std::optional<PoolId> node;
    std::set<std::string> node_watches;
    bool has_spoken = false;
    std::optional<int> silent_s;  ///< Of a program that answers pings: since its last answer.
    std::vector<std::string>
        doubted_workers;  ///< Of a node that is back, and has yet to list its own.
    std::string job;      ///< Of a program.

    /// Its name in a proto::Stamp.
    [[nodiscard]] const std::string& process() const { return job.empty() ? identity.worker : job; }
  };

  /// Closed scopes whose workers have yet to exit.
  struct Closing {
    std::set<std::string> workers;
    std::vector<std::pair<PoolId, std::string>> folders;
    std::optional<Request> request;
  };

  /// Why work is ended, as a phrase that follows its name.
  struct Cause {
    std::string why = "was ended with its owner";
    ErrorCode code = ErrorCode::unavailable;
  };

  void on_user_message(Peer& peer, proto::ToHead& message);
  void welcome(Peer& peer, const proto::About& about, const Request& request);
  void open_scope(Peer& peer, const proto::OpenScope& open);
  void spawn(Peer& peer, proto::Spawn spawn);
  void find_object(const Peer& peer, const proto::LostObject& object, const Request& request);
  void on_waiting(const Peer& peer, const proto::Waiting& waiting);
  void close_scope(const std::string& id, std::optional<Request> request, const Cause& cause);
  void close_scope(const std::string& id) { close_scope(id, {}, Cause{}); }
  void finish_closings();
  void evict(const Tenant& tenant, const Cause& cause, bool forget);
  [[nodiscard]] Claimant claimant_below(const Peer& peer);
  [[nodiscard]] std::optional<PeerId> job_program(const Peer& peer);
  [[nodiscard]] Actions settle();

  // What people ask for at the command line: head_commands.cpp.

  /// False where it is no such message.
  bool on_command(Peer& peer, const proto::ToHead& message);
  void stop(const Subject& subject, const Peer& asker, const Request& request);
  void glance(const Subject& subject, const Request& request);
  void remove_user(const std::string& name, std::optional<Request> request);

  // head_peers.cpp
  void greet(PeerId link, const proto::Greeting& greeting);
  bool on_repeated(Peer& peer, proto::ToHead& message);
  void dismiss(PeerId peer, const Error& error);
  void lose_peer(PeerId peer);
  void ping_programs();

  // head_nodes.cpp
  void on_node_message(Peer& peer, proto::ToHead& message);
  /// Null unless it is a worker of that node.
  [[nodiscard]] WorkerRecord* worker_of(const Peer& node, const std::string& id);
  void join(Peer& peer, const proto::Join& join);
  void rejoin(Peer& peer, const proto::Rejoin& rejoin);
  void tell_joined(const NodeRecord& node);
  void drain(PoolId pool);
  /// Those without a worker, a reserved bundle or an object.
  [[nodiscard]] std::set<std::string> idle_nodes() const;
  void list_wishes(proto::Reply& reply) const;
  void retire(const std::string& node);
  void on_ping(NodeRecord& node, const proto::Ping& ping);
  void on_output(const Peer& node, proto::Output output);
  void on_scope_used(const Peer& node, const std::string& id);
  void on_worker_ready(const Peer& node, proto::WorkerPlace place);
  void on_worker_exit(const std::string& id, proto::Ending ending, bool was_started = true);
  void tell_tenant(const WorkerRecord& worker, proto::Ending ending);
  void lose_node(PoolId node);
  void on_nodes_changed();

  // head_handover.cpp
  void deliver_to(const Peer& peer, const proto::ActorIds& actors, const Request& request);
  void move_objects(const Peer& node);
  void list_stores(const Request& request);

  // head_deadlocks.cpp
  /// The worker that alone has handles to this actor or group. Null where there is none.
  [[nodiscard]] const WorkerRecord* sole_holder(const Tenant& tenant) const;
  void break_deadlocks();

  // head_groups.cpp
  void reserve(Peer& peer, const proto::Reserve& reserve);
  void remove_group(const std::string& id);
  /// A bundle that may be taken from its group, since its workers can go on elsewhere.
  struct Spare {
    const GroupRecord* group = nullptr;
    std::size_t bundle = 0;
    std::vector<std::string> workers{};
  };
  [[nodiscard]] std::vector<Spare> spares_of(const GroupRecord& group) const;
  [[nodiscard]] std::vector<Spare> spares_for(const GroupRecord& needy,
                                              std::span<const GroupRecord* const> broken) const;
  void settle_broken_groups();
  void displace(const std::string& id);

  // head_references.cpp
  [[nodiscard]] References& references_of(const std::string& user);
  /// For References::Facts. From then on, an actor or a group no longer ends with its creator.
  [[nodiscard]] std::optional<proto::Stamp> origin_of(const std::string& user,
                                                      const proto::Reference& thing);
  /// Nothing unless it is an unnamed actor or group of that user's.
  [[nodiscard]] std::optional<PeerId> creator_of_unnamed(const std::string& user,
                                                         const proto::Reference& thing);
  void on_references(const Peer& peer, const proto::ReferenceReport& report);
  void place_actor(const std::string& id, const Seat& seat);
  void on_process_lost(const std::string& user, const std::string& process, const std::string& job);
  /// A process can have a link to a worker only where one of these has told it the way.
  void note_introductions(const Actions& actions);
  /// These two give whether an actor or a group has ended.
  [[nodiscard]] bool settle_references(bool is_tick = false);
  [[nodiscard]] bool free_things(const std::string& user,
                                 const std::vector<proto::Reference>& things);
  void send_news(References::Actions& actions);
  void tick_references();
  void recover_references();
  /// `key` is USER/ID.
  [[nodiscard]] std::optional<proto::SavedReference> saved_reference(const std::string& key) const;

  // head_memory.cpp
  /// False where it has refused the message, which would take its user past their bound.
  bool admit(const Peer& peer, const proto::ToHead& message);
  [[nodiscard]] std::uint64_t memory_of(const std::string& user) const;

  // head_saving.cpp
  /// Of an actor or a group.
  void touch_tenant(const std::string& id);
  [[nodiscard]] bool is_unshared(PeerId creator, const std::string& id) const;
  [[nodiscard]] proto::SavedGrant saved_grant(GrantId grant) const;
  void save_group(const GroupRecord& group, proto::SavedGroup& row) const;
  void save_actor(const Actors::Record& actor, proto::SavedActor& row) const;
  void save_worker(const WorkerRecord& worker, proto::SavedWorker& row) const;
  [[nodiscard]] std::optional<std::string> entry_for(const EntryKey& key) const;

  // head_recovery.cpp
  [[nodiscard]] Peer& recovered_peer(std::uint64_t id);
  [[nodiscard]] PoolId recovered_node(const std::string& id) const;
  void recover(proto::JournalEntry& entry);
  void recover(const proto::SavedPeer& row);
  void recover(const proto::SavedScope& row);
  void recover(const proto::SavedGroup& row);
  void recover(proto::SavedActor& row);
  void recover(const proto::SavedWorker& row);

  Settings settings_;
  Outbox outbox_{settings_.keeps_journal};
  Presence presence_{outbox_};
  Users users_{outbox_, settings_.chance};
  Ledger ledger_;
  Nodes nodes_{ledger_, outbox_};
  Scopes scopes_{outbox_};
  Groups groups_{ledger_, nodes_, outbox_};
  Placer placer_{ledger_, nodes_, groups_, outbox_, settings_.may_grow};
  Workers workers_{ledger_,          nodes_,  groups_,
                   scopes_,          placer_, outbox_,
                   settings_.chance, users_,  settings_.has_env_hook};
  Actors actors_{nodes_, scopes_, placer_, workers_, outbox_};
  Leases leases_{scopes_, placer_, workers_, outbox_};
  Deadlocks deadlocks_{{ledger_, nodes_, scopes_, groups_, placer_, workers_, leases_,
                        [this](const Tenant& tenant) { return sole_holder(tenant); }},
                       outbox_};
  Forwarding forwarding_{outbox_};
  RecentOutput output_;
  Directory directory_{
      {users_, nodes_, scopes_, groups_, placer_, workers_, actors_, leases_, output_}};
  std::map<PeerId, Peer> peers_;
  std::unordered_map<std::string, PeerId> worker_peers_;  ///< The lasting ones, by worker.
  std::list<Closing> closings_;
  std::map<std::string, References> references_;  ///< By user.
  std::set<std::string> changed_references_;
  std::unordered_map<std::string, PeerId> reporting_workers_;
  std::set<std::string> unheld_groups_;  ///< Each goes with its last member.
  ObjectPlaces object_places_{nodes_, scopes_, outbox_};
  std::uint64_t first_fence_ = 1;
  /// By user: their memory when it was last counted, and all that they have asked for since.
  std::unordered_map<std::string, std::uint64_t> memory_estimates_;
};

}  // namespace tuned::runtime
