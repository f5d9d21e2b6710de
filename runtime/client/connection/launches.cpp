#include "runtime/client/connection/launches.hpp"

#include <algorithm>

#include "runtime/base/files/hash.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/connection/fingerprint.hpp"
#include "runtime/extension/environment.hpp"
#include "runtime/proto/convert.hpp"

namespace tuned::runtime {
namespace {

constexpr std::size_t max_known_launches = 64;

/// All that a launch depends on.
std::string fingerprint(const Shipment* shipment, const detail::Context& context, const Env& env,
                        const std::vector<ShippedFile>& files) {
  std::string key;
  Fingerprint print(key);
  print.add_number(reinterpret_cast<std::uintptr_t>(shipment));
  print.add_number(files.size());
  for (const ShippedFile& file : files) {
    print.add(file.name.native());
    print.add(file.version);
  }
  print.add_environment(context, env);
  print.add_own_variables();
  return key;
}

void describe_environment(proto::Launch& launch, const detail::Context& context, const Env& env) {
  static const Variables* const none = new Variables();
  const ThisWorker* worker = ThisWorker::get();
  Variables inherited =
      inheritable(current_variables(), worker != nullptr ? worker->variables_at_start() : *none,
                  worker != nullptr ? worker->given_variables() : *none, env.inherit);
  launch.set_name_space(context.name_space.empty() && worker != nullptr
                            ? worker->setup().launch().name_space()
                            : context.name_space);
  proto::Environment& layers = *launch.mutable_environment();
  if (const std::optional<Env>& defaults = context.defaults) {
    std::erase_if(inherited,
                  [&](const auto& own) { return !matches(own.first, defaults->inherit); });
    *layers.mutable_defaults() = to_proto(defaults->vars);
    launch.set_has_defaults(true);
    launch.mutable_default_inherit()->Assign(defaults->inherit.begin(), defaults->inherit.end());
    for (const auto& path : defaults->files) launch.add_default_files(shipped_name(path));
  }
  *layers.mutable_inherited() = to_proto(inherited);
  *layers.mutable_vars() = to_proto(env.vars);
}

/// The scope that lasts as long as this process may use what it has shipped.
std::string own_scope(const detail::Connection& connection) {
  const ThisWorker* worker = connection.worker();
  return worker != nullptr ? worker->setup().identity().scope() : connection.scope_of({});
}

/// Whether the head has restarted since `store` was its store. Waits while the head is away.
bool is_replaced(detail::Connection& connection, const net::Endpoint& store) {
  // The link to the head may be seen to break later than the store's. An answer shows its fate.
  proto::ToHead question;
  question.mutable_list_nodes();
  static_cast<void>(connection.head().ask(std::move(question)));
  return connection.home_store().public_key != store.public_key;
}

/// Sends `files`, and any `code`, to this process's home store, and gives `launch` with them.
proto::Launch with_shipped(detail::Connection& connection, const proto::Launch& launch,
                           const Shipment* code, const std::vector<ShippedFile>& files) {
  const std::string scope = own_scope(connection);
  while (true) {
    const net::Endpoint home = connection.home_store();
    try {
      const std::shared_ptr<StoreClient> store = connection.store(home);
      if (code != nullptr) store->offer(code->files, scope);
      proto::Launch whole = launch;
      ship(files, *store, scope, whole);
      *whole.mutable_origin() = to_proto(home);
      return whole;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable || !is_replaced(connection, home)) throw;
    }
  }
}

}  // namespace

Runnable Launches::prepare(const detail::Context& context,
                           std::span<const detail::AnyFunction> functions, const Env& env,
                           const NamedPaths& more_files) {
  if (const ThisWorker* worker = ThisWorker::get()) worker->check_may_start_work();
  check(env);
  LocatedCode code = locate(functions);
  NamedPaths paths;
  const auto add_files = [&paths](const Env& layer) {
    for (const auto& path : layer.files) paths.emplace_back(path, shipped_name(path));
  };
  if (context.defaults) add_files(*context.defaults);
  add_files(env);
  const std::vector<ShippedFile> files = list_shipped_files(more_files, paths);
  std::string key = fingerprint(code.shipment.get(), context, env, files);

  std::unique_lock lock(mutex_);
  if (const auto known = known_.find(key); known != known_.end()) {
    return {known->second, std::move(code.functions)};
  }
  const bool is_offered = std::ranges::find(offered_, code.shipment) != offered_.end();
  lock.unlock();

  proto::Launch launch;
  *launch.mutable_code() = code.shipment->code;
  describe_environment(launch, context, env);
  launch =
      with_shipped(*context.connection, launch, is_offered ? nullptr : code.shipment.get(), files);
  auto shipped = std::make_shared<ShippedLaunch>();
  shipped->bytes = launch.SerializeAsString();
  shipped->needs = launch.code().needs();
  shipped->id = hash_bytes(shipped->bytes);

  lock.lock();
  if (!is_offered) offered_.push_back(code.shipment);
  if (known_.size() >= max_known_launches) known_.clear();
  known_[std::move(key)] = shipped;
  return {std::move(shipped), std::move(code.functions)};
}

void keep_for_detached(detail::Connection& connection, const proto::Spawn& spawn) {
  proto::Launch launch;
  if (!parse(spawn.demand().launch(), launch)) return;
  // A detached actor's scope has the actor's id.
  connection.store(connection.home_store())->pin(launch, spawn.id(), own_scope(connection));
}

}  // namespace tuned::runtime
