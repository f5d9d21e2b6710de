// connect(), and this process's connections to clusters.
#include <algorithm>
#include <cstdlib>
#include <tuned/cluster.hpp>

#include "runtime/auth/ticket.hpp"
#include "runtime/base/child/forks.hpp"
#include "runtime/base/process_limits.hpp"
#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/client/open_work.hpp"
#include "runtime/client/pools/pool_channel.hpp"
#include "runtime/client/private_cluster.hpp"
#include "runtime/client/tasks/task_queue.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned {
namespace {

using detail::Connection;
using detail::Context;

/// The defaults of the namespace that started `worker`, which hold for what it starts in turn.
std::optional<Env> defaults_of(const runtime::ThisWorker& worker) {
  const proto::Launch& launch = worker.setup().launch();
  if (!launch.has_defaults()) return std::nullopt;
  Env defaults{.vars = runtime::from_proto(launch.environment().defaults()),
               .inherit = {launch.default_inherit().begin(), launch.default_inherit().end()}};
  for (const std::string& name : launch.default_files()) {
    defaults.files.push_back(std::filesystem::path(worker.setup().files_folder()) / name);
  }
  return defaults;
}

class Memberships {
 public:
  static Memberships& get() {
    static auto* const memberships = new Memberships();  // Other threads may use it during exit.
    return *memberships;
  }

  std::shared_ptr<const Context> own() {
    detail::check_not_forked();
    const std::lock_guard lock(mutex_);
    if (runtime::ThisWorker* worker = runtime::ThisWorker::get()) {
      if (!as_worker_) {
        as_worker_ = std::make_shared<const Context>(Context{
            .connection = std::make_shared<Connection>(*worker), .defaults = defaults_of(*worker)});
        static_cast<void>(std::atexit(runtime::deliver_open_calls));
      }
      return as_worker_;
    }
    for (const Job& job : jobs_) {
      if (job.context->connection->head().is_open() || ended_) return job.context;
    }
    const char* ticket = std::getenv("TUNED_CLUSTER");
    if (ticket != nullptr && *ticket != '\0') return by_ticket(ticket);
    if (!private_) {
      runtime::prepare_process(runtime::needs_of_a_node);
      private_ = std::make_unique<runtime::PrivateCluster>();
    }
    return join(private_->head(), private_->admin_keys());
  }

  std::shared_ptr<const Context> by_ticket(const std::filesystem::path& path) {
    const runtime::Ticket ticket = runtime::Ticket::read(path);
    detail::check_not_forked();
    const std::lock_guard lock(mutex_);
    for (const Job& job : jobs_) {
      if (job.key == ticket.keys.public_key && job.context->connection->head().is_open()) {
        return job.context;
      }
    }
    return join(ticket.head, ticket.keys);
  }

  /// Null until a worker has connected.
  Connection* as_worker() {
    const std::lock_guard lock(mutex_);
    return as_worker_ ? as_worker_->connection.get() : nullptr;
  }

 private:
  Memberships() { runtime::claim_links(); }

  struct Job {
    net::Key key;
    std::shared_ptr<const Context> context;
  };

  std::shared_ptr<const Context> join(const net::Endpoint& head, const net::KeyPair& keys) {
    runtime::prepare_process(runtime::needs_of_a_connection);
    auto context = std::make_shared<const Context>(
        Context{.connection = std::make_shared<Connection>(head, keys)});
    // After connecting, so that this runs before the destructors of the statics made on the way.
    if (jobs_.empty()) static_cast<void>(std::atexit([] { get().leave_all(); }));
    jobs_.push_back({keys.public_key, context});
    return context;
  }

  void leave_all() {
    if (runtime::is_forked_child()) return;
    const std::lock_guard lock(mutex_);
    ended_ = true;
    for (const Job& job : jobs_) job.context->connection->leave();
    private_.reset();
  }

  std::recursive_mutex mutex_;
  std::shared_ptr<const Context> as_worker_;
  std::vector<Job> jobs_;
  std::unique_ptr<runtime::PrivateCluster> private_;
  bool ended_ = false;
};

}  // namespace

Cluster connect() { return Cluster(Memberships::get().own()); }

Cluster connect(const std::filesystem::path& ticket) {
  return Cluster(Memberships::get().by_ticket(ticket));
}

void runtime::deliver_open_calls() {
  if (is_forked_child()) return;
  Connection* connection = Memberships::get().as_worker();
  if (connection != nullptr) deliver_calls(*connection);
}

bool runtime::has_open_work() {
  Connection* connection = Memberships::get().as_worker();
  if (connection == nullptr) return false;
  const Connection::Lock lock = connection->lock();
  const Connection::Tables& tables = connection->tables();
  if (PoolChannel::any_call_waits() || connection->flow().has_work()) return true;
  return !tables.task_queues.empty() || std::ranges::any_of(tables.actors, [](const auto& actor) {
    return actor.second->has_open_calls() && !actor.second->is_delivered();
  });
}

void runtime::return_idle_workers() {
  if (Connection* connection = Memberships::get().as_worker()) return_idle_workers(*connection);
}

Connection& detail::or_own(Connection* connection) {
  return connection != nullptr ? *connection : *Memberships::get().own()->connection;
}

}  // namespace tuned
