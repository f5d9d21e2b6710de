#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>

#include "runtime/head/workloads/workers.hpp"

namespace tuned::runtime {

/// Users' actors: their names, their restarts, and the peers that watch their state.
class Actors {
 public:
  /// A scope's id or a user's namespace, and a name in it.
  using Name = std::pair<std::string, std::string>;

  struct Record {
    proto::Spawn spawn;
    std::string user;
    std::string scope;
    std::optional<Name> name;
    ResourceRequest request;
    std::string worker;
    std::string node_id;
    proto::ActorState state;
    std::set<PeerId> watchers;
    PeerId creator{};
    /// False from a head restart until the creator resends the actor's variables and arguments.
    bool has_launch = true;
    std::optional<proto::SavedState> saved{};  ///< Of a durable actor.
    int failed_starts = 0;                     ///< Likewise: in a row.
    std::string lost_argument{};               ///< The object for which it awaits new arguments.
    std::optional<Request> awaited_loss{};     ///< Its creator's await_lost_argument().

    [[nodiscard]] std::uint32_t restarts() const { return state.incarnation() - state.moves(); }
    [[nodiscard]] bool may_restart() const {
      return spawn.max_restarts() < 0 || std::cmp_less(restarts(), spawn.max_restarts());
    }
  };

  /// The id under which References lists the handles in that actor's saved state.
  [[nodiscard]] static std::string holder_of_state(const std::string& id) { return id + "/state"; }

  Actors(const Nodes& nodes, Scopes& scopes, Scheduler& scheduler, Workers& workers, Outbox& outbox)
      : nodes_(nodes), scopes_(scopes), scheduler_(scheduler), workers_(workers), outbox_(outbox) {}

  /// Creates the actor, and enqueues its request. If it throws, it has changed nothing.
  void spawn(proto::Spawn spawn, PeerId creator, const std::string& user, const Claimant& claimant);
  /// Enqueues an actor that has waited for its arguments, or ends it. Gives it in the first case.
  const Record* on_arguments(proto::ActorArguments given, PeerId creator);
  /// Answers `request` once the actor awaits arguments, or will never need them again.
  void await_lost_argument(const std::string& id, const Request& request);
  /// Gives the actor's id, or throws.
  [[nodiscard]] std::string find(const proto::FindActor& find, const std::string& user);
  void watch(const std::string& id, PeerId peer, const std::string& user, bool is_repeated = false);
  /// Gives the id of the worker that it kills, if any. An unused actor ends in order instead.
  std::string kill(const proto::KillActor& kill, const std::string& user);
  /// Stops the actor's worker, and starts it again with the body and the launch of `spawn`.
  void move(const std::string& id, proto::Spawn spawn);
  /// Ends the actor for good, and tells its callers `why`. Unless `forget`, it is listed as dead.
  void end(const std::string& id, const std::string& why, bool forget);

  void on_placed(const std::string& id, const Allocation& allocation);
  void on_worker_ready(const WorkerRecord& worker);
  void on_worker_exit(const WorkerRecord& worker, const proto::Ending& ending);
  /// Places the actor again. Its node never got the start order, so this counts as no restart.
  void on_worker_unstarted(const WorkerRecord& worker);
  void on_peer_lost(PeerId peer);
  /// Has the actor read its callers' links even during a call, if it is `user`'s.
  void take_calls(const std::string& id, const std::string& user);

  /// The durable actor that `worker` runs. Null for any other worker, even an earlier incarnation.
  [[nodiscard]] const Record* durable_on(const std::string& worker) const;
  void save(const std::string& id, proto::SavedState state);
  void on_departure(const std::string& id, proto::Departure departure);

  // After a restart of the head, in this order.
  void recover(proto::SavedActor& saved, PeerId creator, const Claimant& claimant);
  [[nodiscard]] const ResourceRequest& recover_worker(const std::string& id,
                                                      const std::string& worker);
  void on_recovered();
  /// Restores the launch and the body from a resent `spawn`. False if `creator` has no such actor.
  bool restate(proto::Spawn& spawn, PeerId creator);
  /// `creator` has resent all it will. Ends its actors that need a worker and lack their launch.
  void on_caught_up(PeerId creator);

  /// The scopes of the detached actors that have died since the last call, to be closed.
  [[nodiscard]] std::vector<std::string> take_ended_scopes() {
    return std::exchange(ended_scopes_, {});
  }
  /// Likewise the users and ids of the actors whose constructors will not run again.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> take_unrestartable() {
    return std::exchange(unrestartable_, {});
  }
  [[nodiscard]] const std::unordered_map<std::string, Record>& all() const { return actors_; }
  void list(const Viewer& viewer, proto::Reply& reply) const;

 private:
  void seek_allocation(Record& actor);
  void stop_awaiting_arguments(Record& actor);
  void answer_creator(Record& actor);
  void bury(Record& actor, proto::Failure failure);
  void drop_body(Record& actor);
  void publish(const Record& actor);

  const Nodes& nodes_;
  Scopes& scopes_;
  Scheduler& scheduler_;
  Workers& workers_;
  Outbox& outbox_;
  std::unordered_map<std::string, Record> actors_;
  std::map<Name, std::string> names_;
  std::map<PeerId, std::set<std::string>> watched_;
  std::map<PeerId, std::set<std::string>> awaited_launches_;   ///< By creator.
  std::map<PeerId, std::set<std::string>> awaited_arguments_;  ///< Likewise.
  std::vector<std::string> ended_scopes_;
  std::vector<std::pair<std::string, std::string>> unrestartable_;
};

}  // namespace tuned::runtime
