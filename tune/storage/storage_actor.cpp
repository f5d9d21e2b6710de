#include "tune/storage/storage_actor.hpp"

#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <future>
#include <thread>

#include "runtime/actor/proxy.hpp"
#include "runtime/extension/services.hpp"
#include "tune/storage/storage.hpp"
#include "tune/storage/tables/overview.hpp"

namespace tuned::tune::detail {
namespace {

using tuned::detail::Context;

constexpr std::chrono::seconds refresh_period{1};

std::string live_view(const std::string& place) {
  Record record = Record::beside_writer(place);
  return overview(record, place, live_detail);
}

class StorageActor final : public StorageHandle::base {
 public:
  StorageActor(caf::actor_config& config, const Context& context, WriteReport write_report,
               std::function<void()> on_closed)
      : typed_event_based_actor(config),
        storage_(
            [context](const net::Endpoint& store) { return runtime::node_store(context, store); },
            write_report,
            [self = address()] {
              caf::anon_send(caf::actor_cast<StorageHandle>(self), MovedAtom::value);
            }),
        on_closed_(std::move(on_closed)) {
    runtime::offer_snapshots(context, live_view);
  }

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
void host_storage(const Context& context, WriteReport write_report,
                  const std::shared_ptr<net::Link>& link) try {
  std::promise<void> closed;
  runtime::ActorThread thread("tuned-storage");
  thread.call([&] {
    const StorageHandle storage = thread.system().spawn<StorageActor>(
        context, write_report, [&closed] { closed.set_value(); });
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

void serve_storage(const Context& context, WriteReport write_report,
                   const std::shared_ptr<net::Link>& link) try {
  std::thread(host_storage, context, write_report, link).detach();
} catch (const std::system_error&) {
  link->close();
}

StorageLink::StorageLink(const Context& context, WriteReport write_report,
                         const StorageClient& experiment) {
  if (runtime::has_job_program(context)) {
    link_ = runtime::dial_service(context, "storage");
    actor_ =
        caf::actor_cast<StorageHandle>(runtime::make_proxy<proto::FromStorage, proto::ToStorage>(
            experiment.home_system(), link_, caf::actor_cast<caf::actor>(experiment)));
    return;
  }
  thread_ = std::make_unique<runtime::ActorThread>("tuned-storage");
  // On its own thread: a thread that has spawned an actor keeps that system from ending.
  thread_->call(
      [&] { actor_ = thread_->system().spawn<StorageActor>(context, write_report, nullptr); });
  caf::anon_send(actor_, AttachAtom::value, experiment);
}

StorageLink::~StorageLink() = default;

void StorageLink::disconnect() {
  if (link_) link_->close();
  if (thread_) thread_->finish();
  actor_ = nullptr;
}

}  // namespace tuned::tune::detail
