#include <fmt/core.h>

#include <tuned/actor.hpp>

#include "runtime/client/actor_channel.hpp"
#include "runtime/client/call_limit.hpp"
#include "runtime/client/demand.hpp"
#include "runtime/client/type_names.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {

class ActorHandle {
 public:
  ActorHandle(Connection& connection, const std::string& id, std::string label) {
    const Connection::Lock lock = connection.lock();
    channel_ = runtime::ActorChannel::open(connection, id, std::move(label));
  }
  ActorHandle(const ActorHandle&) = delete;
  ActorHandle& operator=(const ActorHandle&) = delete;
  ~ActorHandle() {
    if (channel_->connection().is_inherited()) return;
    const Connection::Lock held = lock();
    std::exchange(channel_, {})->drop_handle();
  }

  [[nodiscard]] Connection::Lock lock() const { return channel_->connection().lock(); }
  [[nodiscard]] runtime::ActorChannel& channel() const { return *channel_; }

 private:
  std::shared_ptr<runtime::ActorChannel> channel_;
};

namespace {

constexpr int max_threads_of_an_actor = 10'000;

void check(const ActorOptions& options) {
  const auto refuse = [](const std::string& why) { throw Error(ErrorCode::invalid_argument, why); };
  if (options.detached && options.name.empty()) {
    refuse("a detached actor needs a name, or nobody could find it again.");
  }
  if (options.max_concurrency < 1 || options.max_concurrency > max_threads_of_an_actor) {
    refuse(fmt::format("max_concurrency must be 1 to {}, but is {}.", max_threads_of_an_actor,
                       options.max_concurrency));
  }
  if (options.max_restarts < 0) {
    refuse(fmt::format("max_restarts must be 0 or more, but is {}.", options.max_restarts));
  }
}

std::string label_of(const char* type, std::string_view name) {
  return runtime::demangle(type) + (name.empty() ? "" : fmt::format(" \"{}\"", name));
}

}  // namespace

std::shared_ptr<ActorHandle> spawn_actor(const Context& context, const ActorOptions& options,
                                         const char* type, std::span<const MethodName> methods,
                                         ActorEntry entry, std::string arguments) {
  check(options);
  runtime::check_arguments(arguments);
  Connection& connection = *context.connection;
  const runtime::Runnable runnable = connection.launches().prepare(
      context, std::array{reinterpret_cast<AnyFunction>(entry)}, options.env);
  const std::string id = net::random_id();
  const std::string label = label_of(type, options.name);

  proto::ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn();
  spawn.set_id(id);
  *spawn.mutable_demand() = runtime::make_demand(connection.scope_of(context), options.resources, 0,
                                                 options.placement, *runnable.launch, label);
  spawn.mutable_demand()->set_launch(runnable.launch->bytes);
  spawn.set_name(options.name);
  spawn.set_name_space(context.name_space);
  spawn.set_type(runtime::demangle(type));
  for (const MethodName& method : methods) spawn.add_methods(method_id(method));
  *spawn.mutable_body()->mutable_entry() = runnable.functions.front();
  spawn.mutable_body()->set_arguments(std::move(arguments));
  spawn.mutable_body()->set_max_concurrency(static_cast<std::uint32_t>(options.max_concurrency));
  spawn.set_max_restarts(options.max_restarts);
  spawn.set_detached(options.detached);

  connection.head().ask(std::move(message));
  auto handle = std::make_shared<ActorHandle>(connection, id, label);
  const Connection::Lock lock = handle->lock();
  handle->channel().own(runtime::group_of(options.placement));
  if (!options.name.empty()) handle->channel().disown();
  return handle;
}

std::shared_ptr<ActorHandle> find_actor(const Context& context, std::string_view name,
                                        const char* type, std::span<const MethodName> methods) {
  Connection& connection = *context.connection;
  proto::ToHead message;
  proto::FindActor& find = *message.mutable_find_actor();
  find.set_scope(connection.scope_of(context));
  find.set_name(std::string(name));
  find.set_name_space(context.name_space);
  for (const MethodName& method : methods) {
    proto::MethodName& wanted = *find.add_methods();
    wanted.set_id(method_id(method));
    wanted.set_text(runtime::describe(method));
  }
  const std::string id = connection.head().ask(std::move(message)).actor();
  return std::make_shared<ActorHandle>(connection, id, label_of(type, name));
}

std::shared_ptr<Outcome> call_actor(ActorHandle& actor, std::uint64_t method,
                                    std::string arguments) {
  runtime::check_arguments(arguments);
  Connection::Lock lock = actor.lock();
  while (const std::shared_ptr<Outcome> oldest = actor.channel().congestion()) {
    lock.unlock();
    await_all(std::array{oldest.get()}, {});
    lock.lock();
  }
  return actor.channel().call(method, std::move(arguments));
}

void kill_actor(ActorHandle& actor) {
  proto::ToHead message;
  message.mutable_kill_actor()->set_id(actor.channel().actor());
  actor.channel().connection().head().ask(std::move(message));
}

std::string export_handle(ActorHandle& actor) {
  const Connection::Lock lock = actor.lock();
  actor.channel().disown();
  proto::ActorRef ref;
  ref.set_id(actor.channel().actor());
  ref.set_label(actor.channel().label());
  return ref.SerializeAsString();
}

std::shared_ptr<ActorHandle> import_actor(Connection* connection, std::string_view bytes) {
  proto::ActorRef ref;
  if (!runtime::parse(bytes, ref)) {
    throw Error(ErrorCode::invalid_argument, "an actor's handle cannot be read.");
  }
  return std::make_shared<ActorHandle>(or_own(connection), ref.id(), ref.label());
}

}  // namespace tuned::detail
