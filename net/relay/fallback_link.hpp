#pragma once

#include <memory>

#include "net/link.hpp"

namespace tuned::net {

/// A link over TCP that goes through `endpoint.relay` where the listener does not answer directly.
/// A host that has just timed out is not dialled directly for a while. A direct link that is cut
/// later ends, with CloseReason::Kind::cut, within the node timeout.
[[nodiscard]] std::shared_ptr<Link> dial_or_relay(Loop& loop, const Endpoint& endpoint,
                                                  const KeyPair& self, const DialOptions& options);

}  // namespace tuned::net
