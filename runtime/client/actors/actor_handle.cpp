#include <tuned/actor.hpp>

#include "runtime/client/actors/actor_channel.hpp"
#include "runtime/client/actors/destinations.hpp"
#include "runtime/client/actors/spawn_message.hpp"
#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/kills.hpp"
#include "runtime/client/groups/demand.hpp"
#include "runtime/code/type_names.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::detail {

class ActorHandle {
 public:
  ActorHandle(Connection& connection, const std::string& id, std::string label, std::uint64_t build)
      : build_(build) {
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
  /// As in proto::Spawn.
  [[nodiscard]] std::uint64_t build() const { return build_; }
  [[nodiscard]] const std::shared_ptr<runtime::ActorChannel>& shared_channel() const {
    return channel_;
  }
  /// As in proto::ActorRef. It is set before the handle is used.
  [[nodiscard]] bool is_concurrent() const { return is_concurrent_; }
  void set_concurrent(bool is_concurrent) { is_concurrent_ = is_concurrent; }

 private:
  bool is_concurrent_ = false;
  std::uint64_t build_;
  std::shared_ptr<runtime::ActorChannel> channel_;
};

std::shared_ptr<ActorHandle> spawn_actor(const Context& context, const ActorOptions& options,
                                         const char* type, std::span<const MethodName> methods,
                                         ActorEntry entry, Encoded arguments) {
  Connection& connection = *context.connection;
  const std::string id = net::random_id();
  Encoded unfinished = runtime::has_futures(arguments) ? std::exchange(arguments, {}) : Encoded();
  runtime::check_arguments(unfinished.bytes);
  proto::ToHead message;
  proto::Spawn& spawn = *message.mutable_spawn() =
      runtime::spawn_message(context, options, type, methods, entry, std::move(arguments.bytes));
  spawn.set_id(id);
  spawn.set_awaits_arguments(runtime::has_futures(unfinished));
  runtime::list_handles(arguments.holds, *spawn.mutable_body()->mutable_handles());
  if (options.detached) runtime::keep_for_detached(connection, spawn);
  const std::string label = spawn.demand().label();
  const std::uint64_t build = spawn.build();

  connection.head().ask(std::move(message));
  auto handle = std::make_shared<ActorHandle>(connection, id, label, build);
  handle->set_concurrent(options.max_concurrency > 1);
  Connection::Lock lock = handle->lock();
  handle->channel().own(runtime::group_of(options.placement));
  if (!options.name.empty()) handle->channel().on_named();
  lock.unlock();
  if (runtime::has_futures(unfinished)) {
    static_cast<void>(runtime::send_when_ready(
        connection, std::make_shared<runtime::ActorConstructor>(handle->shared_channel()),
        std::move(unfinished)));
  }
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
  const proto::Reply reply = connection.head().ask(std::move(message));
  auto handle = std::make_shared<ActorHandle>(
      connection, reply.actor(), runtime::actor_label(type, name), reply.actor_build());
  const Connection::Lock lock = handle->lock();
  handle->channel().on_named();
  return handle;
}

std::shared_ptr<Outcome> call_actor(ActorHandle& actor, std::uint64_t method, Encoded arguments,
                                    std::uint64_t build, ShapeFunction shape) {
  // Computing a shape runs the user's functions on made-up input, so equal builds skip it.
  const std::uint64_t to_compare = build != 0 && build == actor.build() ? 0 : shape();
  runtime::check_arguments(arguments.bytes);
  Connection::Lock lock = actor.lock();
  while (const std::shared_ptr<Outcome> oldest = actor.channel().congestion()) {
    lock.unlock();
    await_all(std::array{oldest.get()}, {});
    lock.lock();
  }
  Connection& connection = actor.channel().connection();
  if (runtime::has_futures(arguments) ||
      (!actor.is_concurrent() && runtime::has_earlier_calls(connection, &actor.channel()))) {
    lock.unlock();
    return runtime::send_when_ready(
        connection,
        std::make_shared<runtime::ActorCall>(actor.shared_channel(), method, to_compare,
                                             !actor.is_concurrent()),
        std::move(arguments));
  }
  std::shared_ptr<Outcome> outcome = actor.channel().call(method, std::move(arguments), to_compare);
  lock.unlock();
  actor.channel().connection().keep_up();
  return outcome;
}

void kill_actor(ActorHandle& actor) {
  proto::ToHead message;
  message.mutable_kill_actor()->set_id(actor.channel().actor());
  Connection& connection = actor.channel().connection();
  const std::shared_ptr<Outcome> kill = runtime::request_kill(connection, message);
  if (runtime::await_kills({&kill, 1})) return static_cast<void>(kill->value());
  connection.head().ask(std::move(message));  // A repeat waits for the head, but not for the exit.
}

void hold_handle(ActorHandle& actor, Holds& holds) {
  const Connection::Lock lock = actor.lock();
  if (auto hold = actor.channel().share()) holds.push_back(std::move(hold));
}

std::string export_handle(ActorHandle& actor) {
  const Connection::Lock lock = actor.lock();
  proto::ActorRef ref;
  ref.set_is_named(actor.channel().is_named());
  ref.set_id(actor.channel().actor());
  ref.set_label(actor.channel().label());
  ref.set_build(actor.build());
  ref.set_is_concurrent(actor.is_concurrent());
  return ref.SerializeAsString();
}

std::shared_ptr<ActorHandle> import_actor(Connection* connection, std::string_view bytes) {
  proto::ActorRef ref;
  if (!runtime::parse(bytes, ref)) {
    throw Error(ErrorCode::invalid_argument, "an actor's handle cannot be read.");
  }
  auto handle =
      std::make_shared<ActorHandle>(or_own(connection), ref.id(), ref.label(), ref.build());
  handle->set_concurrent(ref.is_concurrent());
  const Connection::Lock lock = handle->lock();
  ref.is_named() ? handle->channel().on_named() : handle->channel().borrow();
  return handle;
}

}  // namespace tuned::detail
