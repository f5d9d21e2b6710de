#pragma once

#include <string_view>
#include <tuned/detail/bridge.hpp>

namespace tuned::runtime {

/// The constructor of a channel's actor. `arguments` are a proto::ChannelState.
[[nodiscard]] detail::ActorInstance start_channel_server(std::string_view arguments);

}  // namespace tuned::runtime
