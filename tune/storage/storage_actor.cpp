#include "tune/storage/storage_actor.hpp"

#include <algorithm>
#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <future>
#include <thread>

#include "runtime/actor/proxy.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/extension/services.hpp"
#include "tune/storage/storage.hpp"
#include "tune/storage/tables/overview.hpp"

namespace tuned::tune::detail {
namespace {

using tuned::detail::Context;

constexpr const char* service_name = "tune.storage";
constexpr std::chrono::seconds refresh_period{1};
constexpr std::chrono::seconds patience_with_the_head{2};

/// Whether the head still counts the node with this store.
bool is_alive(const Context& context, const net::Key& store) {
  tuned::proto::ToHead request;
  request.mutable_list_nodes();
  try {
    const auto reply = context.connection->head().ask(std::move(request), patience_with_the_head);
    return std::ranges::any_of(reply.nodes(), [&](const tuned::proto::NodeRow& node) {
      return node.alive() && node.store().public_key() == store;
    });
  } catch (const Error&) {
    return context.connection->head().is_open();  // A head that is slow has not lost the node.
  }
}

NodeStore node_store(const Context& context, const net::Endpoint& store) {
  return {runtime::store_at(context, store),
          [context, key = store.public_key] { return is_alive(context, key); }};
}

class StorageActor final : public StorageHandle::base {
 public:
  StorageActor(caf::actor_config& config, const Context& context, std::function<void()> on_closed)
      : typed_event_based_actor(config),
        storage_([context](const net::Endpoint& store) { return node_store(context, store); },
                 [self = address()] {
                   caf::anon_send(caf::actor_cast<StorageHandle>(self), MovedAtom::value);
                 }),
        on_closed_(std::move(on_closed)) {}

  behavior_type make_behavior() override {
    set_down_handler([this](const caf::down_msg& /*down*/) {
      proto::ToStorage request;
      request.add_entries()->mutable_close()->set_failed(true);
      answer(storage_.handle(request));
    });
    delayed_anon_send(this, refresh_period, RefreshAtom::value);
    return {
        [this](AttachAtom /*attach*/, const StorageClient& experiment) {
          experiment_ = experiment;
          if (is_proxy(*experiment, *this)) monitor(experiment);
        },
        [this](const proto::ToStorage& request) {
          // A proxy's first request may come before its handle.
          if (!experiment_) experiment_ = caf::actor_cast<StorageClient>(current_sender());
          answer(storage_.handle(request));
          storage_.read_ahead();
        },
        [this](MovedAtom /*moved*/) { answer(storage_.go_on()); },
        [this](RefreshAtom /*refresh*/) {
          answer(storage_.refresh());
          delayed_anon_send(this, refresh_period, RefreshAtom::value);
        },
    };
  }

  void on_exit() override {
    if (const std::optional<Error> failure = runtime::handler_failure(fail_state())) {
      proto::FromStorage last;
      *last.mutable_failure() = runtime::to_proto(*failure);
      last.set_closed(true);
      caf::anon_send(experiment_, std::move(last));
    }
    experiment_ = nullptr;
    if (on_closed_) on_closed_();
  }

 private:
  void answer(proto::FromStorage message) {
    if (message.closed()) quit();
    if (message.ByteSizeLong() > 0) caf::anon_send(experiment_, std::move(message));
  }

  Storage storage_;
  std::function<void()> on_closed_;
  StorageClient experiment_;
};

/// Keeps storage for an experiment in another process, until it is closed.
void host_storage(const Context& context, const std::shared_ptr<net::Link>& link) try {
  std::promise<void> closed;
  runtime::ActorThread thread("tuned-storage");
  thread.call([&] {
    const StorageHandle storage =
        thread.system().spawn<StorageActor>(context, [&closed] { closed.set_value(); });
    const caf::actor proxy = runtime::make_proxy<proto::ToStorage, proto::FromStorage>(
        thread.system(), link, caf::actor_cast<caf::actor>(storage));
    caf::anon_send(storage, AttachAtom::value, caf::actor_cast<StorageClient>(proxy));
  });
  closed.get_future().wait();
  link->close();
} catch (const std::exception&) {
  link->close();  // Such as no thread to be had. The experiment hears that its storage is gone.
}

}  // namespace

StorageLink::StorageLink(const Context& context, const StorageClient& experiment) {
  if (runtime::has_job_program(context)) {
    link_ = runtime::dial_service(context, service_name);
    actor_ =
        caf::actor_cast<StorageHandle>(runtime::make_proxy<proto::FromStorage, proto::ToStorage>(
            experiment.home_system(), link_, caf::actor_cast<caf::actor>(experiment)));
    return;
  }
  thread_ = std::make_unique<runtime::ActorThread>("tuned-storage");
  // On its own thread: a thread that has spawned an actor keeps that system from ending.
  thread_->call([&] { actor_ = thread_->system().spawn<StorageActor>(context, nullptr); });
  caf::anon_send(actor_, AttachAtom::value, experiment);
}

StorageLink::~StorageLink() = default;

void StorageLink::disconnect() {
  if (link_) link_->close();
  if (thread_) thread_->finish();
  actor_ = nullptr;
}

}  // namespace tuned::tune::detail

namespace tuned {

void runtime::serve(const std::string& service, const detail::Context& context,
                    const std::shared_ptr<net::Link>& link) try {
  if (service != tune::detail::service_name) return link->close();
  std::thread(tune::detail::host_storage, context, link).detach();
} catch (const std::system_error&) {
  link->close();
}

std::string runtime::view_of(const std::string& place) {
  auto record = tune::detail::Record::beside_writer(place);
  return overview(record, place, tune::detail::live_detail);
}

}  // namespace tuned
