#include "runtime/client/actors/spawn_message.hpp"

#include <fmt/format.h>

#include <tuned/actor.hpp>

#include "runtime/client/connection/call_limit.hpp"
#include "runtime/client/connection/connection.hpp"
#include "runtime/client/groups/demand.hpp"
#include "runtime/code/type_names.hpp"

namespace tuned::runtime {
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

}  // namespace

std::string actor_label(const char* type, std::string_view name) {
  return demangle(type) + (name.empty() ? "" : fmt::format(" \"{}\"", name));
}

proto::Spawn spawn_message(const detail::Context& context, const ActorOptions& options,
                           const char* type, std::span<const detail::MethodName> methods,
                           detail::ActorEntry entry, std::string arguments) {
  check(options);
  check_arguments(arguments);
  detail::Connection& connection = *context.connection;
  const Runnable runnable = connection.launches().prepare(
      context, std::array{reinterpret_cast<detail::AnyFunction>(entry)}, options.env);
  const std::string label = actor_label(type, options.name);

  proto::Spawn spawn;
  *spawn.mutable_demand() = make_demand(connection.scope_of(context), options.resources, 0,
                                        options.placement, *runnable.launch, label);
  spawn.mutable_demand()->set_launch(runnable.launch->bytes);
  spawn.set_name(options.name);
  spawn.set_name_space(context.name_space);
  spawn.set_type(demangle(type));
  for (const detail::MethodName& method : methods) spawn.add_methods(detail::method_id(method));
  *spawn.mutable_body()->mutable_entry() = runnable.functions.front();
  spawn.mutable_body()->set_arguments(std::move(arguments));
  spawn.mutable_body()->set_max_concurrency(static_cast<std::uint32_t>(options.max_concurrency));
  spawn.set_build(detail::build_id(reinterpret_cast<const void*>(entry)));
  // Saving would be of little use to an actor that never restarts.
  spawn.set_max_restarts(options.durable && options.max_restarts == 0 ? -1 : options.max_restarts);
  spawn.mutable_body()->set_durable(options.durable);
  spawn.set_detached(options.detached);
  return spawn;
}

}  // namespace tuned::runtime

void tuned::detail::throw_unsavable(const char* type) {
  throw Error(ErrorCode::invalid_argument,
              fmt::format("a durable actor's state must be able to travel, and a {} cannot. Give "
                          "the actor's class a member `template <class Archive> void serialize("
                          "Archive& archive) {{ archive(a, b); }}` that lists the data to keep, "
                          "with no pointer and no constant.",
                          demangle(type)));
}
