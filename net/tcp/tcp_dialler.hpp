#pragma once

#include <functional>
#include <memory>

#include "net/link.hpp"

namespace tuned::net {

/// Throws std::exception where the address is bad or no socket can be had. `on_met` runs on the
/// loop once the keys are agreed; until then the listener has seen no frame.
[[nodiscard]] std::shared_ptr<Link> dial_tcp(Loop& loop, const Endpoint& endpoint,
                                             const KeyPair& self, const DialOptions& options,
                                             std::function<void(int socket)> on_met = {});

}  // namespace tuned::net
