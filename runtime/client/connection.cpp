#include <cerrno>

#include "net/address.hpp"
#include "net/relay/cut_watch.hpp"
#include "runtime/auth/ticket.hpp"
#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/flow/flow.hpp"
#include "runtime/client/objects/object_copies.hpp"
#include "runtime/client/tasks/task_queue.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {
namespace {

constexpr std::chrono::seconds patience_at_hello{30};
constexpr std::chrono::seconds patience_at_leaving{10};  // Workers end in order meanwhile.

/// The connection's loop need not exist yet.
runtime::BackupFile::Later on_loop_of(Connection& connection) {
  return [&connection](std::chrono::milliseconds delay, const std::function<void()>& task) {
    net::Loop& loop = connection.loop();
    loop.post([&loop, delay, task] { loop.after(delay, task); });
  };
}

}  // namespace

Connection::Connection(net::Endpoint head, net::KeyPair keys)
    : task_shapes_(std::make_unique<runtime::TaskShapes>()),
      copies_(runtime::relay_at(head) ? std::make_unique<runtime::ObjectCopies>(on_loop_of(*this))
                                      : nullptr),
      flow_(std::make_unique<runtime::Flow>(*this)),
      relay_(runtime::relay_at(head)),
      head_(thread_.loop(), mutex_, std::move(head), std::move(keys), false) {
  head_.take_on(
      {.accept_tunnel = [this](const proto::Tunnel& open) { runtime::serve_tunnel(*this, open); },
       .find_object =
           [this](const proto::LostObject& lost) {
             thread_pool_.run(object_work_, [this, lost] { runtime::find_object(*this, lost); });
           },
       .snapshot = [this](const proto::Snapshot& snapshot) { give_view(snapshot); },
       .on_away = [this] { home_store_.reset(); }});  // A head that restarts has a new store.
  proto::ToHead hello;
  *hello.mutable_hello() = runtime::about(program_invocation_short_name,
                                          net::host_name() + ':' + std::to_string(process_));
  try {
    const proto::Welcome welcome = head_.ask(std::move(hello), patience_at_hello).welcome();
    job_ = welcome.job();
    if (relay_)
      net::set_node_timeout(relay_->public_key, std::chrono::seconds(welcome.node_timeout_s()));
    count_references_as(job_);
    user_keys_ = net::KeyPair::from_secret(welcome.user_secret_key());
  } catch (const Error& error) {
    head_.close(error);
    thread_.join();
    throw;
  }
}

Connection::Connection(runtime::ThisWorker& worker)
    : task_shapes_(std::make_unique<runtime::TaskShapes>()),
      flow_(std::make_unique<runtime::Flow>(*this)),
      relay_(runtime::relay_at(runtime::from_proto(worker.setup().head()))),
      head_(thread_.loop(), mutex_, runtime::from_proto(worker.setup().head()),
            net::KeyPair::from_secret(worker.setup().identity().secret_key()), true),
      worker_(&worker),
      user_keys_(net::KeyPair::from_secret(worker.setup().identity().user_secret_key())),
      home_store_(runtime::from_proto(worker.setup().store())) {
  const std::chrono::seconds node_timeout(worker.setup().node_timeout_s());
  if (relay_) net::set_node_timeout(relay_->public_key, node_timeout);
  head_.take_on({.snapshot = [this](const proto::Snapshot& snapshot) { give_view(snapshot); }});
  count_references_as(worker.setup().identity().id());
  worker.handles().on_connected(references_);
}

Connection::~Connection() { thread_.join(); }

void Connection::leave() {
  runtime::deliver_calls(*this);
  flow_->continuations.stop();
  has_left_ = head_.may_return();
  proto::ToHead close;
  close.set_close_scope(job_);
  // Where the head is gone or slow, losing the link ends the job just as well.
  // So too where a signal's handler calls exit() in a thread that is helping the loop.
  if (!head_.is_away() && !loop().is_current()) {
    runtime::return_idle_workers(*this);
    references_.leave();
    // A private cluster ends with this program, and its node bounds how long its workers take.
    const auto patience = head_.may_return() ? std::optional(patience_at_leaving) : std::nullopt;
    static_cast<void>(head_.exchange(std::move(close), patience));
  }
  head_.close({ErrorCode::unavailable, "the program is ending, and has left its cluster."});
}

void Connection::give_view(const proto::Snapshot& snapshot) {
  thread_pool_.run(snapshots_, [this, snapshot] {
    proto::ToHead answer;
    proto::Snapshot& taken = *answer.mutable_snapshot_taken() = snapshot;
    try {
      const runtime::ViewOf view_of = view_of_;
      if (view_of == nullptr) throw Error(ErrorCode::failed, "its program keeps no results.");
      taken.set_view(view_of(snapshot.place()));
    } catch (const std::exception& error) {
      *taken.mutable_failure() = runtime::failure(ErrorCode::failed, error.what());
    }
    head_.tell(answer);
  });
}

void Connection::run_aside(std::function<void()> work) {
  thread_pool_.run(std::make_shared<runtime::store::ThreadPool::Strand>(), std::move(work));
}

void Connection::keep_up() {
  constexpr unsigned calls_for_each_look = 32;
  if (++calls_ % calls_for_each_look == 0) loop().help_once();
}

void Connection::count_references_as(const std::string& process) {
  references_.start(process, [this](const std::string& id) {
    thread_pool_.run(object_work_, [this, id] { runtime::forget_object(*this, id); });
  });
}

std::string Connection::scope_of(const Context& context) const {
  if (!context.scope.empty()) return context.scope;
  return worker_ != nullptr ? worker_->scope() : job_;
}

net::Endpoint Connection::route_to(net::Endpoint endpoint) const {
  endpoint.relay = relay_;
  return endpoint;
}

net::Endpoint Connection::home_store() {
  if (const Lock held = lock(); home_store_) return *home_store_;
  proto::ToHead list;
  list.mutable_list_nodes();
  const proto::Reply reply = head_.ask(std::move(list));
  for (const proto::NodeRow& node : reply.nodes()) {
    if (!node.alive()) continue;
    const Lock held = lock();
    return home_store_.emplace(runtime::from_proto(node.store()));
  }
  throw Error(ErrorCode::unavailable, "the cluster has no live node.");
}

std::shared_ptr<runtime::StoreClient> Connection::store(const net::Endpoint& endpoint) {
  const Lock held = lock();
  std::shared_ptr<runtime::StoreClient>& client = stores_[endpoint.public_key];
  if (!client) client = std::make_shared<runtime::StoreClient>(route_to(endpoint), user_keys_);
  return client;
}

}  // namespace tuned::detail

tuned::proto::About tuned::runtime::about(const std::string& name, const std::string& place) {
  proto::About about;
  about.set_name(name);
  about.set_place(place);
  about.set_started(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()));
  return about;
}
