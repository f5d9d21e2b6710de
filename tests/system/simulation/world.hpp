// A cluster in one thread. The head, the groups, the experiments and the trials decide as they
// really do, and so does what peers say when they are back. Links, processes and disks are models.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/head/head.hpp"
#include "tests/system/simulation/objects.hpp"
#include "tests/system/simulation/seeds.hpp"

namespace tuned::simulation {

using runtime::PeerId;

constexpr int rounds_a_second = 30;
constexpr int node_timeout_s = 3;

class Keeper;
class Saver;

struct Wire {
  PeerId id{};
  std::deque<proto::ToHead> up;
  std::deque<proto::FromHead> down;
  bool is_up_closed = false;  ///< Each end learns so after the last message.
  bool is_down_closed = false;
};

struct Worker {
  proto::StartWorker order;
  std::string node;
  bool is_ready = false;
  bool is_ending = false;
  bool has_crashed = false;
  std::optional<runtime::Amounts> uses{};  ///< While it runs an actor, a task or a trial.
  std::vector<std::shared_ptr<DirectLink>> links{};
  std::shared_ptr<Keeper> keeper{};  ///< Once it is ready, for such an actor.
  std::optional<proto::Fence> fence{};
  std::optional<proto::Fence> passed_fence{};
  std::shared_ptr<Saver> saver{};  ///< Once it is ready, for a durable actor.
};

class Node;
class World;

/// A node, a program or a worker.
class Process {
 public:
  Process(World& world, runtime::Identity identity)
      : world_(world), identity_(std::move(identity)) {}
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process();

  void on_round();
  virtual void on_second() {}
  /// Nothing passes between it and the head for so long.
  void cut(int rounds);
  /// Its link breaks, with what was under way. The head may not notice.
  void reset();
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 protected:
  virtual void work() = 0;
  virtual void on_dialled() = 0;
  virtual void on_message(proto::FromHead& message) = 0;
  virtual void on_closed() = 0;

  void send(proto::ToHead message);
  void hang_up();
  void end() { has_ended_ = true; }
  [[nodiscard]] World& world() const { return world_; }
  [[nodiscard]] const runtime::Identity& identity() const { return identity_; }
  /// Whether the head may have been right to give it up.
  [[nodiscard]] bool was_long_cut() const { return was_long_cut_; }

 private:
  World& world_;
  runtime::Identity identity_;
  std::shared_ptr<Wire> wire_;
  int cut_rounds_ = 0;
  bool was_long_cut_ = false;
  bool has_ended_ = false;
};

class World : public Seeded {
 public:
  using Seeded::Seeded;

  [[nodiscard]] std::string new_id();
  /// Of every message that the head has taken.
  [[nodiscard]] std::uint64_t trace() const { return trace_; }

  // The head.
  void start_head();
  /// With `loses_power`, the journal loses some of the last second.
  void kill_head(bool loses_power);
  [[nodiscard]] bool has_head() const { return head_.has_value(); }
  void on_round();
  void on_second();
  /// Null where nothing listens.
  [[nodiscard]] std::shared_ptr<Wire> dial(const runtime::Identity& identity);
  void deliver(Wire& wire);
  /// Its process has let go of it, and what is left in it still arrives.
  void abandon(std::shared_ptr<Wire> wire);
  /// On a link of the admin's or a user's that lasts for this one request.
  proto::Reply ask(const std::string& user, proto::ToHead message);
  [[nodiscard]] const runtime::EntryChanges& journal() const { return journal_; }

  // The nodes' processes.
  [[nodiscard]] std::map<std::string, Worker>& workers() { return workers_; }
  [[nodiscard]] Worker* worker(const std::string& id);
  /// By the id of a node's life, for those that run.
  [[nodiscard]] std::map<std::string, runtime::Amounts>& capacities() { return capacities_; }
  /// Checks that its node has room for it.
  void occupy(Worker& worker, const runtime::Amounts& amounts);

  /// By the id of a node's life, likewise.
  [[nodiscard]] std::map<std::string, Node*>& nodes() { return nodes_; }
  /// Null where the one that was drawn has not joined.
  [[nodiscard]] Node* any_node();

  /// All that were ever put, by id.
  [[nodiscard]] std::map<std::string, std::weak_ptr<const Object>>& objects() { return objects_; }
  /// Checks that it is not held.
  void on_dropped(const std::string& object);
  /// Whether a node has an object of that scope which is not held.
  [[nodiscard]] bool has_unheld_objects(const std::string& scope) const;
  /// The head may give up a process that still lives, and free what it holds.
  void excuse_lost_objects() { may_lose_objects_ = true; }

  /// Ids that programs have made, which others try to use, each with its user.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>>& ids() { return ids_; }
  /// By actor.
  [[nodiscard]] std::map<std::string, int>& constructions() { return constructions_; }
  /// The actors whose constructors' arguments may be found lost, and can be made again.
  [[nodiscard]] std::set<std::string>& remakable() { return remakable_; }
  /// By durable actor: the highest count whose save the head has confirmed.
  [[nodiscard]] std::map<std::string, int>& answered() { return answered_; }

  /// From now on work may be lost and done again.
  void excuse_lost_work() { may_lose_work_ = true; }
  [[nodiscard]] bool may_lose_work() const { return may_lose_work_; }
  /// The head may then have forgotten what it had promised.
  [[nodiscard]] bool has_lost_power() const { return has_lost_power_; }

 private:
  void carry_out(runtime::Head::Actions actions);
  void save(const runtime::EntryChanges& changes);
  void check_journal();

  std::uint64_t trace_ = 0;
  int seconds_ = 0;
  std::optional<runtime::Head> head_;
  std::uint64_t last_link_ = 0;
  std::map<PeerId, std::shared_ptr<Wire>> wires_;
  std::vector<std::shared_ptr<Wire>> abandoned_;
  std::map<std::string, runtime::GroupLife> groups_;
  std::deque<std::pair<std::string, runtime::GroupLife::Action>> group_actions_;
  runtime::EntryChanges journal_;
  std::vector<runtime::EntryChanges> undo_;  ///< For each write that is not yet on the disk.
  std::map<std::string, Worker> workers_;
  std::map<std::string, runtime::Amounts> capacities_;
  std::vector<std::pair<std::string, std::string>> ids_;
  std::map<std::string, int> constructions_;
  std::set<std::string> remakable_;
  std::map<std::string, int> answered_;
  std::map<std::string, Node*> nodes_;
  std::map<std::string, std::weak_ptr<const Object>> objects_;
  bool may_lose_objects_ = false;
  bool may_lose_work_ = false;
  bool has_lost_power_ = false;
};

}  // namespace tuned::simulation
