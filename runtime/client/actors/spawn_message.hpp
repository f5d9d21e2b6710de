#pragma once

#include <span>
#include <string>
#include <tuned/detail/bridge.hpp>

#include "runtime/proto/control.pb.h"

namespace tuned::runtime {

/// How messages name an actor.
[[nodiscard]] std::string actor_label(const char* type, std::string_view name);

/// All that the head needs to start an actor, but for its id. Ships its code and files, and takes
/// the environment. Throws where `options` make no sense.
[[nodiscard]] proto::Spawn spawn_message(const detail::Context& context,
                                         const ActorOptions& options, const char* type,
                                         std::span<const detail::MethodName> methods,
                                         detail::ActorEntry entry, std::string arguments);

}  // namespace tuned::runtime
