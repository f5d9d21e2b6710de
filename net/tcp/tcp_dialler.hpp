#pragma once

#include <memory>

#include "net/link.hpp"

namespace tuned::net {

/// Throws std::exception where the address is bad or no socket can be had.
[[nodiscard]] std::shared_ptr<Link> dial_tcp(Loop& loop, const Endpoint& endpoint,
                                             const KeyPair& self, const DialOptions& options);

}  // namespace tuned::net
