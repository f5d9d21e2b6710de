// Lets others reach code in a job's program, the one that a person started.
#pragma once

#include <memory>
#include <string>

#include "net/link.hpp"
#include "runtime/extension/context.hpp"
#include "runtime/store/client/store_client.hpp"

namespace tuned::proto {
class Tunnel;
}

namespace tuned::runtime {

// The runtime only declares these two, and the tuner defines them. Any program may be asked for
// them, whether or not its own code uses the tuner.

/// Serves `link`, which has not been started, or closes it where no service has that name. Runs on
/// the connection's thread, so it must not wait.
void serve(const std::string& service, const detail::Context& context,
           const std::shared_ptr<net::Link>& link);
/// What people may see of the live experiment whose results are at `place`. It may wait and throw.
[[nodiscard]] std::string view_of(const std::string& place);

/// False in a job's own program, and in work that is detached from its job.
[[nodiscard]] bool has_job_program(const detail::Context& context);

/// A link, through the head, to that service of the job's program. Its handlers run on the
/// connection's thread. It is for control messages, and its users must bound what is in flight.
[[nodiscard]] std::shared_ptr<net::Link> dial_service(const detail::Context& context,
                                                      const std::string& name);

/// The program's side of dial_service().
void serve_tunnel(detail::Connection& connection, const proto::Tunnel& open);

/// The connection's client of the store at `endpoint`.
[[nodiscard]] std::shared_ptr<StoreClient> store_at(const detail::Context& context,
                                                    const net::Endpoint& endpoint);

}  // namespace tuned::runtime
