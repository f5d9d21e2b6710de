#include "runtime/node/node_server.hpp"

#include <fcntl.h>

#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <future>
#include <set>
#include <unordered_map>

#include "net/relay/cut_watch.hpp"
#include "runtime/actor/actor_thread.hpp"
#include "runtime/actor/proxy.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/base/files/remove_tree.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/process_limits.hpp"
#include "runtime/code/platform.hpp"
#include "runtime/node/node_drain.hpp"
#include "runtime/node/node_health.hpp"
#include "runtime/node/protocol.hpp"
#include "runtime/node/uplink.hpp"
#include "runtime/node/users/user_bounds.hpp"
#include "runtime/node/workers/ending.hpp"
#include "runtime/node/workers/worker_folder.hpp"
#include "runtime/node/workers/worker_process.hpp"

namespace tuned::runtime {

struct NodeParts {
  /// The launcher goes last, since it may remove the folder in which the others write.
  void close() {
    if (store) store->cancel_fetches();
    if (bounds) bounds->close();
    preparer.reset();
    store.reset();
    spawner.reset();
  }

  NodeOptions options;
  StateFolder state;
  net::Loop* loop = nullptr;
  std::optional<UserFolders> folders;
  std::unique_ptr<Confinements> confinements;
  std::optional<Spawner> spawner;
  std::optional<StoreServer> store;
  std::optional<UserBounds> bounds;
  std::optional<Preparer> preparer;
  std::promise<void> joined;
  std::function<void()> on_drained;
};

namespace {

class NodeActor final : public NodeHandle::base {
 public:
  NodeActor(caf::actor_config& config, NodeParts* parts)
      : typed_event_based_actor(config),
        parts_(*parts),
        folders_(parts->folders.value()),
        spawner_(parts->spawner.value()),
        store_(parts->store.value()),
        bounds_(parts->bounds.value()),
        preparer_(parts->preparer.value()) {}

  behavior_type make_behavior() override {
    uplink_ = std::make_unique<Uplink>(
        *this, *parts_.loop, parts_.options,
        Uplink::Events{.describe = [this] { return describe(); },
                       .status = [this] { return status(); },
                       .on_away = [this] { on_away(); },
                       .on_lost = [this](const Error& error) { give_up(error); }});
    set_down_handler(
        [this](const caf::down_msg& down) { uplink_->on_down(close_reason(down.reason)); });
    return {[this](proto::FromHead& message) { on_order(message); },
            [this](ReportAtom, proto::ToHead& message) { on_report(message); },
            [this](PreparedAtom, const Prepared& prepared) { on_prepared(prepared); },
            [this](FailedStartAtom, const FailedStart& failed) {
              on_failed_start(failed, bounds_.is_at_bound(failed.error));
            },
            [this](KillWorkerAtom, const std::string& id) {
              if (WorkerProcess* process = process_of(id)) process->stop(proto::StopWorker::KILL);
            },
            [this](CheckAtom) { on_second(); },
            [this](ObjectsMovedAtom, bool moved) { perform(drain_.on_objects_moved(moved)); },
            [this](DrainAtom) { drain(); }};
  }

  void on_exit() override {
    if (const std::optional<Error> failure = handler_failure(fail_state())) give_up(*failure);
    workers_.clear();
    parts_.close();
    uplink_.reset();
  }

 private:
  struct Worker {
    std::unique_ptr<WorkerProcess> process;  ///< Null while it is being prepared.
    bool unwanted = false;
    UserBounds::Admission admission;
  };

  NodeHandle handle() { return this; }

  void give_up(const Error& error) {
    if (std::exchange(has_given_up_, true)) return;
    if (!joined_) {
      parts_.joined.set_exception(std::make_exception_ptr(error));
    } else if (parts_.options.on_lost) {
      parts_.options.on_lost(error);
    }
  }

  void on_order(proto::FromHead& message) {
    uplink_->on_order(message);
    switch (message.kind_case()) {
      case proto::FromHead::kUserKeys:
        return on_users(message.user_keys());
      case proto::FromHead::kDialRelay:
        return answer_call(message.dial_relay());
      case proto::FromHead::kJoined:
        if (!message.joined().has_failure()) on_joined(message.joined());
        return;
      case proto::FromHead::kDrained:
        return on_drained(message.drained());
      case proto::FromHead::kMoveObjects:
        return move_objects(message.move_objects());
      case proto::FromHead::kTakeCalls:
        if (WorkerProcess* process = process_of(message.take_calls())) process->take_calls();
        return;
      case proto::FromHead::kHurryWorker:
        return hurry(message.hurry_worker());
      case proto::FromHead::kStartWorker:
        return start(std::move(*message.mutable_start_worker()));
      case proto::FromHead::kStopWorker:
        return stop(message.stop_worker());
      case proto::FromHead::kOutputTaken:
        return on_output_taken(message.output_taken());
      case proto::FromHead::kDropScope:
        preparer_.drop_programs(message.drop_scope());
        return store_.drop_scope(message.drop_scope());
      case proto::FromHead::kDropFiles:
        return store_.drop_files(message.drop_files());
      case proto::FromHead::kDropObjects:
        return store_.drop_objects(message.drop_objects().user(), message.drop_objects().ids());
      case proto::FromHead::kFence:
        if (auto* process = process_of(message.fence().worker())) process->pass_on(message.fence());
        return;
      default:
        return;
    }
  }

  void on_joined(const proto::Joined& joined) {
    net::set_node_timeout(parts_.options.head.public_key, std::chrono::seconds(joined.timeout_s()));
    preparer_.set_home(from_proto(joined.home_store()));
    if (std::exchange(joined_, true)) return;
    store_.cache_limit().announce_scopes();  // The head drops those that have ended meanwhile.
    parts_.options.name = joined.name();
    parts_.joined.set_value();
    if (!parts_.options.host.empty()) on_second();  // A private cluster skips health checks.
  }

  [[nodiscard]] proto::Ping status() const {
    proto::Ping ping;
    ping.set_holds_objects(store_.holds_objects());
    ping.set_fault(health_.fault());
    return ping;
  }

  void on_second() {
    health_.on_second();
    if (!bounds_.is_clearing_disk()) health_.on_check(find_fault(parts_.state));
    announce_health();
    perform(drain_.on_second());
    drain_without_head();
    delayed_anon_send(this, std::chrono::seconds(1), CheckAtom::value);
  }

  void announce_health() {
    const std::string fault = health_.fault();
    if (parts_.options.host.empty() || std::exchange(announced_fault_, fault) == fault) return;
    if (fault.empty()) log().info("this node takes work again");
    if (!fault.empty()) log().warn("this node takes no work for now: {}.", fault);
    uplink_->ping();
  }

  /// Blames `ending` on any fault of the node. Runs before the worker's files go or new work comes.
  void examine(proto::Ending& ending) {
    // A worker that was killed at its own limit is to blame, whatever state the node is in.
    if (ending.crashed() && from_proto(ending.failure()).code() == ErrorCode::limit_exceeded)
      return;
    if (ending.is_machinery_fault()) preparer_.forget_programs();
    const std::optional<std::string> fault = find_fault(parts_.state);
    if (!bounds_.is_clearing_disk()) health_.on_check(fault);
    announce_health();
    if (!fault) return;
    ending.set_is_machinery_fault(true);
    ending.mutable_failure()->mutable_message()->append("\nOn that node, " + *fault + '.');
  }

  void on_away() {
    preparer_.set_home(std::nullopt);
    for (auto& [id, worker] : workers_) {
      if (worker.process) worker.process->on_all_output_taken();
    }
    drain_without_head();
  }

  /// A node without workers needs no word from the head that its leases are gone.
  void drain_without_head() {
    if (parts_.on_drained && uplink_->is_away() && workers_.empty()) on_drained(true);
  }

  void drain() {
    proto::ToHead message;
    message.mutable_drain();
    uplink_->tell(std::move(message));
    perform(drain_.on_begin());
    drain_without_head();
  }

  /// The head reports every second that no lease is left. Wait until trials' files are fetched.
  void on_drained(bool had_work) {
    if (had_work && has_files_to_collect(parts_.options.state / "scopes")) return;
    perform(drain_.on_leases_gone());
  }

  void perform(const NodeDrain::Actions& actions) {
    for (const std::string& id : actions.ask_to_finish) {
      workers_.at(id).process->finish_calls([this, id] { perform(drain_.on_calls_done(id)); });
    }
    for (const std::string& id : actions.retire) {
      workers_.at(id).unwanted = true;
      workers_.at(id).process->stop(proto::StopWorker::RETIRE);
    }
    if (actions.closes_store) store_.refuse_objects();
    if (actions.moves_objects) ask_where_to_move();
    if (actions.is_done) parts_.on_drained();
  }

  void ask_where_to_move() {
    if (!store_.holds_objects()) return move_objects({});
    proto::ToHead message;
    message.mutable_move_objects();
    uplink_->tell(std::move(message));
  }

  void move_objects(const proto::ObjectMove& order) {
    std::vector<net::Endpoint> stores;
    for (const proto::Endpoint& store : order.stores()) stores.push_back(from_proto(store));
    store_.move_objects(std::move(stores), [self = handle()](bool moved) {
      caf::anon_send(self, ObjectsMovedAtom::value, moved);
    });
  }

  void on_users(const proto::UserKeys& keys) {
    const bool is_first = users_.empty();
    std::set<std::string> removed(keys.removed().begin(), keys.removed().end());
    // Some may have been removed while the node was down.
    if (!keys.is_change()) removed = is_first ? folders_.present() : users_;
    for (const proto::UserKey& key : keys.keys()) {
      removed.erase(key.user());
      if (!users_.insert(key.user()).second) continue;
      make_folders(key);
      store_.admit(key.user(), net::KeyPair::from_secret(key.secret_key()));
    }
    for (const std::string& user : removed) {
      users_.erase(user);
      spawner_.kill_all_of(user);
      store_.forget(user);
      preparer_.forget(user);
    }
    bounds_.set_shared(users_.size() > 1);
    // If a change was lost with a link, do not acknowledge this one: the full list follows.
    if (keys.is_change() && keys.version() != users_version_ + 1) return;
    proto::ToHead answer;
    answer.set_users_known(users_version_ = keys.version());
    uplink_->tell(std::move(answer));
    // Join only now, so that no user learns of the store before it has their key.
    if (is_first) uplink_->join();
  }

  /// Makes a user's folders. Must run before the store or a worker writes in them.
  void make_folders(const proto::UserKey& key) {
    try {
      folders_.close(key.user(), key.number());
      folders_.open(key.user(), key.number());
    } catch (const std::runtime_error& error) {
      log().warn("no worker of {} can start: {}", key.user(), error.what());
    }
  }

  void on_output_taken(const std::string& id) {
    if (WorkerProcess* process = process_of(id)) process->on_output_taken();
  }

  void answer_call(const proto::DialRelay& call) {
    if (call.worker().empty()) return store_.answer_call(call.user(), call.secret_key());
    if (WorkerProcess* process = process_of(call.worker())) process->answer_call(call.secret_key());
  }

  [[nodiscard]] proto::Join describe() const {
    const NodeOptions& options = parts_.options;
    proto::Join join;
    join.set_identity(options.identity);
    join.set_name(options.name.empty() ? net::host_name() : options.name);
    join.set_name_is_default(options.name.empty());
    join.set_address(options.host.empty() ? "127.0.0.1" : options.host);
    *join.mutable_total() = to_proto(options.total);
    *join.mutable_labels() = to_proto(options.labels);
    *join.mutable_variables() = to_proto(options.environment);
    *join.mutable_withheld() = to_proto(options.withheld);
    join.set_admin_only(options.admin_only);
    *join.mutable_declared() = to_proto(options.declared);
    *join.mutable_platform() = own_platform();
    *join.mutable_store() = to_proto(store_.endpoint());
    if (options.tcp_only) join.mutable_store()->clear_local_name();
    return join;
  }

  /// Null for a worker that is unknown, or is still being prepared.
  WorkerProcess* process_of(const std::string& id) {
    const auto worker = workers_.find(id);
    return worker == workers_.end() ? nullptr : worker->second.process.get();
  }

  void stop(const proto::StopWorker& order) {
    if (workers_.contains(order.id())) workers_.at(order.id()).unwanted = true;
    if (WorkerProcess* process = process_of(order.id())) process->stop(order.manner());
  }

  void hurry(const std::string& id) {
    if (WorkerProcess* process = process_of(id)) process->hurry();
  }

  /// `is_at_bound`: its user's failure, and no fault of the node's.
  void on_failed_start(const FailedStart& failed, bool is_at_bound = false) {
    proto::ToHead message;
    message.mutable_worker_exited()->set_id(failed.worker);
    proto::Ending& ending = *message.mutable_worker_exited()->mutable_ending() =
        failed_start(failed.error);
    ending.set_is_machinery_fault(!is_at_bound);
    if (failed.is_nodes_own() && !is_at_bound && !bounds_.is_clearing_disk()) {
      health_.on_failed_start(ending.failure().message());
    }
    on_report(message);
  }

  void start(proto::StartWorker order) {
    const std::string id = order.identity().id();
    try {
      workers_[id].admission = bounds_.admit_worker(order.identity().user());
    } catch (const Error& refusal) {
      return on_failed_start({id, refusal}, true);
    }
    preparer_.prepare(
        std::move(order), [self = handle(), id](std::variant<Prepared, Error> result) {
          if (auto* prepared = std::get_if<Prepared>(&result)) {
            caf::anon_send(self, PreparedAtom::value, std::move(*prepared));
          } else {
            caf::anon_send(self, FailedStartAtom::value, FailedStart{id, std::get<Error>(result)});
          }
        });
  }

  void on_prepared(const Prepared& prepared) {
    const std::string& id = prepared.setup.identity().id();
    Worker& worker = workers_.at(id);
    try {
      if (worker.unwanted || !users_.contains(prepared.setup.identity().user())) {
        throw Error(ErrorCode::cancelled, "it is no longer wanted.");
      }
      worker.process = std::make_unique<WorkerProcess>(
          *parts_.loop, spawner_, parts_.options, prepared,
          [&bounds = bounds_, self = handle()](proto::ToHead report) {
            bounds.on_report(std::move(report), [self](proto::ToHead checked) {
              caf::anon_send(self, ReportAtom::value, std::move(checked));
            });
          });
      bounds_.on_started(prepared.setup, *prepared.program);
      if (prepared.setup.has_actor()) drain_.on_actor_started(id);
    } catch (const Error& error) {
      preparer_.remove_folder(prepared.setup.files_folder());
      on_failed_start({id, error});
    }
  }

  /// Forgets the worker, and amends its `ending` by what only the node knows.
  void on_worker_exit(const std::string& id, proto::Ending& ending) {
    const auto worker = workers_.extract(id);
    const WorkerProcess* process = worker ? worker.mapped().process.get() : nullptr;
    if (process != nullptr && process->was_never_forked()) {
      health_.on_failed_start(ending.failure().message());
    }
    // The missing library folder may exist by the next start, so check the program again.
    if (process != nullptr && process->lacks_folders()) preparer_.forget_programs();
    if (worker && !worker.mapped().unwanted) examine(ending);
    if (process != nullptr) preparer_.remove_folder(process->folder());
    // Report `holds_objects` before the last exit, or the head would briefly see an idle node.
    if (workers_.empty() && !uplink_->is_away()) uplink_->ping();
    // Slurm ends a node by signalling all of its processes, which is no fault of theirs.
    if (parts_.on_drained && ending.crashed()) ending.set_node_lost(true);
    if (!drain_.has_retired(id)) return;
    ending.set_node_lost(true);
    *ending.mutable_failure() =
        failure(ErrorCode::unavailable, "has ended with its node, which drained.");
  }

  void on_report(proto::ToHead& message) {
    const std::string exited = message.worker_exited().id();
    if (message.has_worker_ready()) health_.on_started();
    if (message.has_worker_exited()) {
      on_worker_exit(exited, *message.mutable_worker_exited()->mutable_ending());
    }
    if (uplink_->is_away()) on_output_taken(message.output().worker());
    uplink_->tell(std::move(message));
    if (!exited.empty()) perform(drain_.on_exit(exited));
  }

  NodeParts& parts_;
  UserFolders& folders_;
  Spawner& spawner_;
  StoreServer& store_;
  UserBounds& bounds_;
  Preparer& preparer_;
  std::unique_ptr<Uplink> uplink_;
  bool joined_ = false;
  bool has_given_up_ = false;
  NodeHealth health_;
  NodeDrain drain_;
  std::string announced_fault_;
  std::set<std::string> users_;
  std::uint64_t users_version_ = 0;
  std::unordered_map<std::string, Worker> workers_;
};

}  // namespace

struct NodeServer::State {
  State() = default;
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  ~State() {
    thread.call([this] {
      if (node) {
        caf::anon_send_exit(node, caf::exit_reason::user_shutdown);
      } else {
        parts.close();
      }
    });
    thread.finish();
    node = nullptr;
  }

  NodeParts parts;
  ActorThread thread{"tuned-node"};
  NodeHandle node;
};

NodeServer::NodeServer(NodeOptions options) : state_(std::make_unique<State>()) {
  constexpr std::uint64_t object_share_of_memory = 3;
  prepare_process({});
  State& state = *state_;
  NodeParts& parts = state.parts;
  std::optional<UserIds> ids;
  if (options.separates_users) ids.emplace(options.user_ids, options.head.public_key);
  const std::string range = ids && ids->range() ? ids->range()->text() : "";
  const StateFolder& folder = parts.state = choose_state_folder(options);
  options.state = folder.path;
  parts.folders.emplace(folder, std::move(ids), options.head.public_key);
  try {
    if (options.confines_users) {
      parts.confinements = std::make_unique<Confinements>(options, *parts.folders);
    }
  } catch (const Error&) {
    if (folder.is_temporary) ::rmdir(folder.path.c_str());
    throw;
  }
  if (options.object_memory_bytes == 0) {
    options.object_memory_bytes =
        static_cast<std::uint64_t>(options.total.memory_bytes) / object_share_of_memory;
  }
  parts.options = std::move(options);
  parts.loop = &state.thread.loop();
  std::future<void> joined = parts.joined.get_future();

  state.thread.call([&] {
    const NodeOptions& own = parts.options;
    try {
      Leftovers leftovers = claim_leftovers(folder);
      if (parts.confinements) leftovers.folders.push_back(parts.confinements->shared_memory());
      parts.spawner.emplace(*parts.loop, std::move(leftovers));
      parts.store.emplace(StoreServer::Options{
          .state = own.state,
          .memory_bytes = own.object_memory_bytes,
          .listen = own.listen(),
          .on_scope_used =
              [&state](const std::string& scope) {
                proto::ToHead message;
                message.set_scope_used(scope);
                caf::anon_send(state.node, ReportAtom::value, std::move(message));
              },
          .relay = relay_at(own.head),
          .cache_bytes = own.cache_bytes,
          .user_memory_bytes = own.user_object_memory_bytes,
          .user_disk_bytes = own.user_disk_bytes,
          .node_name = own.name.empty() ? net::host_name() : own.name});
    } catch (const std::exception& error) {
      if (folder.is_temporary) remove_tree(AT_FDCWD, own.state.c_str());
      throw Error(ErrorCode::unavailable, error.what());
    }
    parts.bounds.emplace(own, *parts.store, [&state](const std::string& worker) {
      caf::anon_send(state.node, KillWorkerAtom::value, worker);
    });
    parts.preparer.emplace(own, *parts.store, *parts.folders, parts.confinements.get());
    state.node = state.thread.system().spawn<NodeActor>(&parts);
  });
  while (joined.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (parts.options.is_unwanted && parts.options.is_unwanted()) {
      throw Error(ErrorCode::cancelled, "it was stopped before it had joined.");
    }
  }
  joined.get();
  if (!range.empty()) log().info("users' workers get the Unix ids {}", range);
}

NodeServer::~NodeServer() = default;

void NodeServer::drain(std::function<void()> on_drained) {
  state_->thread.call([&] {
    state_->parts.on_drained = std::move(on_drained);
    caf::anon_send(state_->node, DrainAtom::value);
  });
}

const std::string& NodeServer::name() const { return state_->parts.options.name; }

}  // namespace tuned::runtime
